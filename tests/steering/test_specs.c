/* What each flow spec matches, and which flows are refused. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <string.h>

#include "support/flows.h"

#define VXLAN_PORT 4789
#define MPLS_PORT 6635
#define LABEL(number) ((number) << 12 | 0x140) /* the bottom of its stack, with a TTL of 64 */

static struct endpoint port;

static void expect_match(struct plan plan, struct packet hit, struct packet miss)
{
	struct meter meter = add_meter(port.qp, plan);

	inject(0, miss);
	assert_int_equal(meter_packets(meter), 0);
	inject(0, hit);
	assert_int_equal(meter_packets(meter), 1);
	assert_int_equal(meter_bytes(meter), hit.length);
	remove_meter(meter);
}

static void expect_spec(struct ibv_flow_spec spec, struct headers hit, struct headers miss)
{
	expect_match((struct plan){ .specs = { spec } }, make_packet(hit), make_packet(miss));
}

static struct ibv_flow_spec spec_ipv6(void)
{
	return (struct ibv_flow_spec){ .ipv6 = { IBV_FLOW_SPEC_IPV6,
						 .size = sizeof(struct ibv_flow_spec_ipv6) } };
}

static struct ibv_flow_spec spec_ether_type(uint16_t type, uint16_t mask)
{
	struct ibv_flow_spec spec = spec_ethernet(NULL);

	spec.eth.val.ether_type = htons(type);
	spec.eth.mask.ether_type = htons(mask);
	return spec;
}

static struct ibv_flow_spec spec_vni(uint32_t vni)
{
	return (struct ibv_flow_spec){ .tunnel = { IBV_FLOW_SPEC_VXLAN_TUNNEL,
						   sizeof(struct ibv_flow_spec_tunnel),
						   { htonl(vni) },
						   { htonl(0xffffff) } } };
}

static struct ibv_flow_spec spec_gre(uint32_t key, uint32_t mask)
{
	return (struct ibv_flow_spec){ .gre = { IBV_FLOW_SPEC_GRE,
						sizeof(struct ibv_flow_spec_gre),
						{ .key = htonl(key) },
						{ .key = htonl(mask) } } };
}

static struct ibv_flow_spec spec_mpls(uint32_t label)
{
	return (struct ibv_flow_spec){ .mpls = { IBV_FLOW_SPEC_MPLS,
						 sizeof(struct ibv_flow_spec_mpls),
						 { htonl(label << 12) },
						 { htonl(0xfffff000) } } };
}

/* Two words of a tunnel's header, and then a packet from `skipped` on. */
static struct packet tunnel(struct headers outer, uint32_t first, uint32_t second,
			    struct packet inner, uint32_t skipped)
{
	uint32_t payload[MAX_PACKET / 4] = { htonl(first), htonl(second) };

	memcpy(payload + 2, inner.bytes + skipped, inner.length - skipped);
	outer.payload = payload;
	outer.payload_size = 8 + inner.length - skipped;
	return make_packet(outer);
}

static struct packet vxlan(uint32_t vni, struct packet inner)
{
	return tunnel((struct headers){ .dst_port = VXLAN_PORT }, 0x08000000, vni << 8, inner, 0);
}

static struct packet gre(uint32_t first, uint32_t second)
{
	return tunnel((struct headers){ .protocol = IPPROTO_GRE }, first, second, udp_to(1),
		      ETH_HLEN);
}

static struct packet mpls_over_udp(uint32_t label)
{
	return tunnel((struct headers){ .dst_port = MPLS_PORT }, label << 12, LABEL(9), udp_to(1),
		      ETH_HLEN);
}

/* The label takes the place of a VLAN tag, which is as long. */
static struct packet mpls(uint32_t label)
{
	struct packet packet = make_packet((struct headers){ .vlan = 1 });
	uint32_t entry = htonl(LABEL(label));

	memcpy(packet.bytes + 12, &(uint16_t){ htons(ETH_P_MPLS_UC) }, 2);
	memcpy(packet.bytes + ETH_HLEN, &entry, sizeof(entry));
	return packet;
}

static void ethernet_fields(void **state)
{
	struct ibv_flow_spec vlan = spec_ethernet(NULL);

	expect_spec(spec_ethernet(multicast_mac), (struct headers){ .dst_mac = multicast_mac },
		    (struct headers){ 0 });
	expect_spec(spec_ether_type(ETH_P_IP, 0xffff), (struct headers){ .vlan = 5 },
		    (struct headers){ .src = "::1", .dst = "::2" });
	vlan.eth.mask.vlan_tag = htons(0x0fff);
	expect_spec(vlan, (struct headers){ .vlan = 0x2000 }, (struct headers){ 0 });
	vlan.eth.val.vlan_tag = htons(5);
	expect_spec(vlan, (struct headers){ .vlan = 0x2005 }, (struct headers){ .vlan = 6 });
	vlan.eth.mask.vlan_tag = 0;
	expect_match((struct plan){ .specs = { vlan, spec_udp(1, 0xffff) } }, udp_to(1), udp_to(2));
}

static void ip_fields(void **state)
{
	struct headers ipv6 = { .src = "2001:db8::1", .dst = "2001:db8::2" }, labelled = ipv6;
	struct ibv_flow_spec spec = spec_ipv4(NULL, 0);

	expect_spec(spec, (struct headers){ .more_fragments = true }, ipv6);
	expect_spec(spec_ipv4("10.1.0.0", 16), (struct headers){ .dst = "10.1.2.3" },
		    (struct headers){ .dst = "10.2.2.3" });
	spec.ipv4_ext.val.tos = spec.ipv4_ext.mask.tos = 0x10;
	spec.ipv4_ext.val.proto = spec.ipv4_ext.val.ttl = 99; /* ignored without a mask */
	expect_spec(spec, (struct headers){ .tos = 0x13 }, (struct headers){ .tos = 0x03 });
	spec = (struct ibv_flow_spec){ .ipv4 = { IBV_FLOW_SPEC_IPV4,
						 sizeof(spec.ipv4),
						 { .src_ip = inet_addr("10.0.0.1") },
						 { .src_ip = UINT32_MAX } } };
	expect_spec(spec, (struct headers){ .src = "10.0.0.1" },
		    (struct headers){ .dst = "10.0.0.1" });

	spec = spec_ipv6();
	expect_spec(spec, ipv6, (struct headers){ 0 });
	spec.ipv6.val.dst_ip[15] = spec.ipv6.mask.dst_ip[15] = 2;
	expect_spec(spec, ipv6, (struct headers){ .src = "::2", .dst = "::1" });
	labelled.flow_label = 0x12345;
	spec.ipv6.val.flow_label = htonl(labelled.flow_label);
	spec.ipv6.mask.flow_label = htonl(0xfffff);
	expect_spec(spec, labelled, ipv6);
}

static void ports_imply_their_protocol(void **state)
{
	struct headers udp = { .src_port = 7, .dst_port = 0x1234 }, tcp = udp;
	struct ibv_flow_spec spec = spec_udp(0x1200, 0xff00);

	tcp.protocol = IPPROTO_TCP;
	expect_spec(spec, udp, tcp);
	spec.hdr.type = IBV_FLOW_SPEC_TCP;
	expect_spec(spec, tcp, udp);
	expect_match((struct plan){ .specs = { spec_udp(1, 0xffff), spec_udp(2, 0xffff) } },
		     udp_to(2), udp_to(1));
}

static void tunnels(void **state)
{
	const uint32_t keyed_ipv4 = 0x20000000 | ETH_P_IP;

	expect_match((struct plan){ .specs = { spec_vni(7) } }, vxlan(7, udp_to(1)),
		     vxlan(8, udp_to(1)));
	expect_match((struct plan){ .specs = { spec_inner(spec_udp(1, 0xffff)) } },
		     vxlan(7, udp_to(1)), udp_to(1));
	expect_match((struct plan){ .specs = { spec_inner(spec_ipv4("192.0.2.2", 32)) } },
		     gre(keyed_ipv4, 1), udp_to(1));
	expect_match((struct plan){ .specs = { spec_gre(5, UINT32_MAX) } }, gre(keyed_ipv4, 5),
		     gre(keyed_ipv4, 6));
	expect_match((struct plan){ .specs = { spec_gre(0, 0) } }, gre(keyed_ipv4, 5), udp_to(1));
	expect_match((struct plan){ .specs = { spec_mpls(3) } }, mpls(3), mpls_over_udp(3));
	expect_match((struct plan){ .specs = { spec_udp(0, 0), spec_mpls(3) } }, mpls_over_udp(3),
		     mpls_over_udp(4));
	expect_match((struct plan){ .specs = { spec_gre(0, 0), spec_mpls(3) } },
		     gre(ETH_P_MPLS_UC, LABEL(3)), gre(ETH_P_MPLS_UC, LABEL(4)));
}

static void refuse(struct plan plan, int error)
{
	assert_refused(try_flow(port.qp, plan), error);
}

static void bad_attributes_are_refused(void **state)
{
	struct plan eleven = { 0 };
	struct endpoint reliable;

	refuse((struct plan){ .flags = 8 }, EINVAL);
	refuse((struct plan){ .flags = 1 }, EINVAL);
	refuse((struct plan){ .priority = 16 }, ENOMEM);
	refuse((struct plan){ .priority = 16, .type = IBV_FLOW_ATTR_SNIFFER }, ENOMEM);
	refuse((struct plan){ .type = 4 }, EOPNOTSUPP);
	refuse((struct plan){ .type = IBV_FLOW_ATTR_ALL_DEFAULT, .flags = DONT_TRAP }, EINVAL);
	refuse((struct plan){ .type = IBV_FLOW_ATTR_MC_DEFAULT, .flags = EGRESS }, EINVAL);
	refuse((struct plan){ .flags = EGRESS | DONT_TRAP }, EOPNOTSUPP);
	for (size_t i = 0; i < 11; i++)
		eleven.specs[i] = spec_udp(0, 0);
	refuse(eleven, EINVAL);

	endpoint_open(&reliable, 0);
	endpoint_add_qp(&reliable, IBV_QPT_RC);
	assert_refused(try_flow(reliable.qp, (struct plan){ 0 }), EINVAL);
	endpoint_close(&reliable);
}

static void bad_specs_are_refused(void **state)
{
	struct ibv_flow_spec ttl = spec_ipv4(NULL, 0), tcp = ttl, hops = spec_ipv6(), label = hops;
	struct ibv_flow_spec version = spec_gre(0, 0),
			     esp = { .esp = { IBV_FLOW_SPEC_ESP, .size = sizeof(esp.esp) } };

	ttl.ipv4_ext.mask.ttl = hops.ipv6.mask.hop_limit = version.gre.mask.c_ks_res0_ver = 1;
	tcp.ipv4_ext.val.proto = IPPROTO_TCP;
	tcp.ipv4_ext.mask.proto = 0xff;
	label.ipv6.mask.flow_label = htonl(1 << 20);
	refuse((struct plan){ .specs = { ttl } }, EOPNOTSUPP);
	refuse((struct plan){ .specs = { hops } }, EOPNOTSUPP);
	refuse((struct plan){ .specs = { version } }, EOPNOTSUPP);
	refuse((struct plan){ .specs = { esp } }, EOPNOTSUPP);
	refuse((struct plan){ .specs = { label } }, EINVAL);
	refuse((struct plan){ .specs = { spec_vni(1 << 24) } }, EINVAL);
	refuse((struct plan){ .specs = { spec_tag(1 << 24) } }, EINVAL);
	refuse((struct plan){ .specs = { tcp, spec_udp(0, 0) } }, EINVAL);
	refuse((struct plan){ .specs = { spec_ipv4("10.0.0.1", 24) } }, EINVAL);
	refuse((struct plan){ .specs = { spec_ether_type(ETH_P_IP, 0xffff), spec_ipv6() } },
	       EINVAL);
	refuse((struct plan){ .specs = { spec_ether_type(ETH_P_IP, 0xff00), spec_ipv4(NULL, 0) } },
	       EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ethernet_fields),
		cmocka_unit_test(ip_fields),
		cmocka_unit_test(ports_imply_their_protocol),
		cmocka_unit_test(tunnels),
		cmocka_unit_test(bad_attributes_are_refused),
		cmocka_unit_test(bad_specs_are_refused),
	};

	raw_open(&port, 0);
	return cmocka_run_group_tests(tests, join_fabric, leave_fabric);
}

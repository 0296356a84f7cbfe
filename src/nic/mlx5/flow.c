/* Flows: choosing their table, and entering them in the fabric. */
#include <errno.h>

#include "nic/mlx5/counters.h"
#include "nic/mlx5/flow_specs.h"
#include "nic/util/log.h"

#define PRIORITIES 16
#define MULTICAST_PRIORITY PRIORITIES
#define KNOWN_FLAGS (IBV_FLOW_ATTR_FLAGS_DONT_TRAP | IBV_FLOW_ATTR_FLAGS_EGRESS)

struct described_flow {
	struct flow_description head;
	uint8_t specs[FLOW_MAX_SPECS * sizeof(struct ibv_flow_spec)];
};

static struct mlx5_flow *to_mlx5_flow(struct flow *flow)
{
	return container_of(flow, struct mlx5_flow, core);
}

static int read_counters_data(const struct udata *udata, struct mlx5_ib_flow_counters_data *data)
{
	struct {
		uint32_t ncounters_data, reserved;
		struct mlx5_ib_flow_counters_data data;
	} command;
	size_t known = sizeof(struct mlx5_ib_create_flow);

	udata_read(udata, &command, sizeof(command));
	if (udata->in_size && udata->in_size < known)
		return nic_refuse(EOPNOTSUPP, "a flow's driver data is cut short");
	if (command.ncounters_data > 1)
		return nic_refuse(EINVAL, "a flow has at most one list of counter points");
	if (!udata_ends_at(udata, command.ncounters_data ? sizeof(command) : known))
		return nic_refuse(EOPNOTSUPP, "something unknown follows a flow's driver data");
	*data = command.data;
	return 0;
}

static int check_attr(const struct flow_attr *attr)
{
	bool is_default =
		attr->type == IBV_FLOW_ATTR_ALL_DEFAULT || attr->type == IBV_FLOW_ATTR_MC_DEFAULT;

	if (attr->priority >= PRIORITIES)
		return nic_refuse(ENOMEM, "a flow's priority is at most %u", PRIORITIES - 1);
	if (attr->flags & ~KNOWN_FLAGS || (is_default && attr->flags & IBV_FLOW_ATTR_FLAGS_EGRESS))
		return nic_refuse(EINVAL, "flags %#x are not for this type of flow", attr->flags);
	if (attr->type > IBV_FLOW_ATTR_SNIFFER)
		return nic_refuse(EOPNOTSUPP, "unknown type of flow %u", attr->type);
	return 0;
}

static bool is_multicast_only(const struct flow_attr *attr)
{
	const struct ibv_flow_spec *first = attr->specs;

	if (first->hdr.type == IBV_FLOW_SPEC_IPV4_EXT)
		return IN_MULTICAST(ntohl(first->ipv4_ext.val.dst_ip));
	return first->hdr.type == IBV_FLOW_SPEC_ETH &&
	       first->eth.val.dst_mac[0] & first->eth.mask.dst_mac[0] & 1;
}

static struct flow_position choose_position(const struct flow_attr *attr)
{
	bool traps = !(attr->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
	bool egress = attr->flags & IBV_FLOW_ATTR_FLAGS_EGRESS;
	unsigned int priority =
		traps && is_multicast_only(attr) ? MULTICAST_PRIORITY : attr->priority;

	return table_position(egress ? CHAIN_EGRESS : CHAIN_RECEIVE, priority, traps);
}

static struct flow_target target_of(struct qp *qp)
{
	struct flow_target target = table_target(qp->record, qp->object.context->record);

	target.self_loopback = to_mlx5_qp(qp)->self_loopback;
	if (qp->rwq_table)
		target.delivery = DELIVER_ALWAYS;
	else if (qp->type == IBV_QPT_RAW_PACKET)
		target.delivery = DELIVER_UNLESS_RESET;
	return target;
}

static int add_record(struct mlx5_flow *flow, const struct flow_request *request,
		      const struct masked_key *key, struct flow_position position)
{
	return table_add_flow(request, key, position, &flow->records[flow->records[0] != NULL]);
}

static void describe_specs(const struct flow_attr *attr, const struct parsed_specs *parsed,
			   struct described_flow *described)
{
	struct flow_description *head = &described->head;

	head->tag = parsed->tag;
	head->tagged = parsed->tagged;
	head->drops = parsed->drops;
	for (const struct ibv_flow_spec *spec = attr->specs; spec < attr->specs + attr->spec_count;
	     spec++) {
		if (spec->hdr.type >= IBV_FLOW_SPEC_ACTION_TAG)
			continue;
		memcpy(described->specs + head->specs_size, spec, spec->hdr.size);
		head->specs_size += spec->hdr.size;
		head->spec_count++;
	}
}

static int add_normal(struct mlx5_flow *flow, const struct flow_attr *attr,
		      const struct mlx5_ib_flow_counters_data *data, struct flow_request *request)
{
	struct described_flow described = { .head = *request->description };
	bool egress = attr->flags & IBV_FLOW_ATTR_FLAGS_EGRESS;
	struct flow_request normal = *request;
	struct parsed_specs parsed = { 0 };
	int error = mlx5_parse_specs(attr, &parsed);

	if (!error && attr->counters)
		error = mlx5_counters_bind(to_mlx5_counters(attr->counters), data);
	if (error)
		return error;
	if (egress && attr->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP && !parsed.drops)
		return nic_refuse(EOPNOTSUPP, "an egress flow cannot be DONT_TRAP unless it drops");
	if (!key_within_mask(&parsed.key.value, &parsed.key.mask))
		return nic_refuse(EINVAL, "a flow's value has a bit set outside its mask");

	describe_specs(attr, &parsed, &described);
	normal.description = &described.head;
	normal.counter = attr->counters ? to_mlx5_counters(attr->counters)->record : NULL;
	if (egress)
		normal.target.delivery = DELIVER_NEVER;
	return add_record(flow, &normal, &parsed.key, choose_position(attr));
}

/* Both kinds share the entry for multicast, so that a QP with both gets one copy. */
static int add_default(struct mlx5_flow *flow, struct flow_request *request,
		       struct flow_description *description)
{
	struct masked_key multicast = { 0 };
	int error;

	multicast.value.outer.dst_mac[0] = multicast.mask.outer.dst_mac[0] = 1;
	key_require_masked_fields(&multicast.value, &multicast.mask);
	error = add_record(flow, request, &multicast, table_position(CHAIN_DEFAULT, 0, true));
	if (error || description->type == IBV_FLOW_ATTR_MC_DEFAULT)
		return error;
	description->unlisted = true;
	return add_record(flow, request, &(struct masked_key){ 0 },
			  table_position(CHAIN_DEFAULT, 1, true));
}

/* `others` is how many other flows are bound to its counters. */
static void withdraw(struct mlx5_flow *flow, uint32_t others)
{
	for (size_t i = 0; i < ARRAY_SIZE(flow->records) && flow->records[i]; i++)
		table_remove_flow(flow->records[i]);
	if (flow->core.counters && !others)
		mlx5_counters_unbind(to_mlx5_counters(flow->core.counters));
}

int mlx5_create_flow(struct flow *core, const struct flow_attr *attr, const struct udata *udata)
{
	struct mlx5_flow *flow = to_mlx5_flow(core);
	struct flow_description description = {
		.type = attr->type,
		.priority = attr->priority,
		.flags = attr->flags,
	};
	struct flow_request request = {
		.device = core->object.context->device_index,
		.description = &description,
		.target = target_of(core->qp),
	};
	struct mlx5_ib_flow_counters_data data;
	int error = read_counters_data(udata, &data);

	if (!error)
		error = check_attr(attr);
	if (error)
		return error;
	if (attr->type == IBV_FLOW_ATTR_NORMAL)
		error = add_normal(flow, attr, &data, &request);
	else if (attr->type == IBV_FLOW_ATTR_SNIFFER)
		error = add_record(flow, &request, &(struct masked_key){ 0 },
				   table_position(CHAIN_SNIFFER, 0, false));
	else
		error = add_default(flow, &request, &description);
	if (error)
		withdraw(flow, core->counters ? core->counters->object.users : 0);
	return error;
}

void mlx5_destroy_flow(struct flow *core)
{
	withdraw(to_mlx5_flow(core), core->counters ? core->counters->object.users - 1 : 0);
}

/* What the device says that it can do: a ConnectX-5, less what the engine does not offer. */
#include <errno.h>

#include "nic/mlx5/memory.h"
#include "nic/mlx5/mlx5.h"

#define MELLANOX_OUI 0x02c9
#define CONNECTX_5 0x1017
#define FIRMWARE_VERSION (UINT64_C(16) << 32 | 35 << 16 | 1012)

/* The fabric's memory sets the real limit on each kind of object. */
#define MAX_OBJECTS 262144
#define MAX_KEYS (1 << 24)
#define MAX_GROUP_MEMBERS 240
/* Timestamps are CLOCK_MONOTONIC, in nanoseconds. */
#define CLOCK_KHZ 1000000
#define LOCAL_ACK_DELAY 16
#define MAX_COMPRESSED_CQES 64

#define ODP_MESSAGES (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV)
#define ODP_ALL                                                                                    \
	(ODP_MESSAGES | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC)

#define WIDTH_4X 2
#define SPEED_25_GBPS 32
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP 5

static const uint64_t device_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
				     IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_XRC |
				     IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MANAGED_FLOW_STEERING |
				     IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

static const struct ib_uverbs_ex_query_device_resp capabilities = {
	.base = {
		.fw_ver = FIRMWARE_VERSION,
		.vendor_id = MELLANOX_OUI,
		.vendor_part_id = CONNECTX_5,
		.phys_port_cnt = 1,
		.max_pkeys = 1,
		.local_ca_ack_delay = LOCAL_ACK_DELAY,

		.max_pd = MAX_OBJECTS,
		.max_ah = INT32_MAX,
		.max_cq = MAX_OBJECTS,
		.max_cqe = MLX5_MAX_CQ_ENTRIES,
		.max_qp = MAX_OBJECTS,
		.max_qp_wr = MLX5_MAX_QUEUE_ENTRIES,
		.max_sge = MLX5_MAX_SGES,
		.max_sge_rd = MLX5_MAX_SGES,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MLX5_MAX_QUEUE_ENTRIES - 1,
		.max_srq_sge = MLX5_MAX_SRQ_SGES,

		.atomic_cap = IBV_ATOMIC_HCA,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = MAX_RD_ATOMIC,
		.max_res_rd_atom = MAX_RD_ATOMIC * MAX_OBJECTS,

		.max_mcast_grp = MAX_OBJECTS / MAX_GROUP_MEMBERS,
		.max_mcast_qp_attach = MAX_GROUP_MEMBERS,
		.max_total_mcast_qp_attach = MAX_OBJECTS / MAX_GROUP_MEMBERS * MAX_GROUP_MEMBERS,

		.max_mr = MAX_KEYS,
		.max_mw = MAX_KEYS,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
	},
	.odp_caps = {
		.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		.per_transport_caps = {
			.rc_odp_caps = ODP_ALL,
			.uc_odp_caps = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE,
			.ud_odp_caps = ODP_MESSAGES,
		},
	},
	.xrc_odp_caps = ODP_ALL & ~IBV_ODP_SUPPORT_RECV,
	.rss_caps = {
		.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
		.max_rwq_indirection_tables = MAX_OBJECTS,
		.max_rwq_indirection_table_size = 1 << RWQ_TABLE_MAX_LOG_SIZE,
	},
	.max_wq_type_rq = MAX_OBJECTS,
	.raw_packet_caps = IBV_RAW_PACKET_CAP_CVLAN_STRIPPING | IBV_RAW_PACKET_CAP_IP_CSUM,
	.max_dm_size = MLX5_DM_SIZE,
	.timestamp_mask = MLX5_TIMESTAMP_MASK,
	.hca_core_clock = CLOCK_KHZ,
	.cq_moderation_caps = {
		.max_cq_moderation_count = UINT16_MAX,
		.max_cq_moderation_period = MLX5_MAX_CQ_PERIOD_US,
	},
};

/* A device may always leave CQEs uncompressed, and DPDK will not start without the offer. */
static const struct mlx5_ib_query_device_resp vendor_capabilities = {
	.rss_caps = {
		.rx_hash_fields_mask = MLX5_HASH_FIELDS,
		.rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ,
	},
	.cqe_comp_caps = { MAX_COMPRESSED_CQES, MLX5_CQE_COMPRESSION_FORMATS },
	.tunnel_offloads_caps = MLX5_IB_TUNNELED_OFFLOADS_VXLAN | MLX5_IB_TUNNELED_OFFLOADS_GRE,
};

int mlx5_query_device(const struct fabric_device *device,
		      struct ib_uverbs_ex_query_device_resp *attr, const struct udata *udata)
{
	struct mlx5_ib_query_device_resp vendor = vendor_capabilities;

	if (!udata_ends_at(udata, 0))
		return EINVAL;
	*attr = capabilities;
	attr->base.device_cap_flags = (uint32_t)device_flags;
	attr->device_cap_flags_ex = device_flags;
	memcpy(&attr->base.node_guid, device->guid, sizeof(device->guid));
	attr->base.sys_image_guid = attr->base.node_guid;

	vendor.response_length = udata_room(udata, sizeof(vendor));
	udata_write(udata, &vendor, sizeof(vendor));
	return 0;
}

void mlx5_query_port(const struct fabric_device *device, struct ib_uverbs_query_port_resp *attr)
{
	bool up = device->link_up;

	*attr = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = IB_UVERBS_PCF_CM_SUP | IB_UVERBS_PCF_IP_BASED_GIDS,
		.flags = IB_UVERBS_QPF_GRH_REQUIRED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.state = up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.phys_state = up ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_25_GBPS,
		.max_mtu = IBV_MTU_4096,
		.max_msg_sz = MAX_MESSAGE_SIZE,
		.gid_tbl_len = GID_TABLE_LENGTH,
		.pkey_tbl_len = 1,
	};
}

/* What the devices add to /sys and /dev, from the leaves to the root. */
#include "nic/abi/sysfs/node.h"
#include "nic/core/device.h"

/* A folder's nodes, written in place. */
#define NODES(...) ((const struct sysfs_node[]){ __VA_ARGS__, { 0 } })

#define FUNCTION "devices/pci{bus}/{pci}"
#define MODALIAS "pci:v000015B3d00001017sv000015B3sd00000007bc02sc00i00"
#define NO_RESOURCE "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"

static const struct sysfs_node gid_attrs[] = {
	{ "ndevs", .children = NODES({ "{item}", .text = "{netdev}\n", .each = EACH_GID }) },
	{ "types", .children = NODES({ "{item}", .text = "{gid_type}\n", .each = EACH_GID }) },
	{ 0 },
};

static const struct sysfs_node hw_counters[] = {
	{ "lifespan", .text = "0\n" }, /* nothing is cached */
	{ "{counter}", .text = "{count}\n", .each = EACH_HW_COUNTER },
	{ 0 },
};

static const struct sysfs_node port[] = {
	{ "cap_mask", .text = "{port_capabilities}\n" },
	{ "counters",
	  .children = NODES({ "{counter}", .text = "{count}\n", .each = EACH_COUNTER }) },
	{ "gid_attrs", .children = gid_attrs },
	{ "gids", .children = NODES({ "{item}", .text = "{gid}\n", .each = EACH_GID }) },
	{ "hw_counters", .children = hw_counters },
	{ "lid", .text = "0x0\n" },
	{ "lid_mask_count", .text = "0\n" },
	{ "link_layer", .text = "Ethernet\n" },
	{ "phys_state", .text = "{5: LinkUp|3: Disabled}\n" },
	{ "pkeys", .children = NODES({ "0", .text = "0xffff\n" }) },
	{ "rate", .text = "100 Gb/sec (4X EDR)\n" },
	{ "sm_lid", .text = "0x0\n" },
	{ "sm_sl", .text = "0\n" },
	{ "state", .text = "{4: ACTIVE|1: DOWN}\n" },
	{ 0 },
};

static const struct sysfs_node rdma_device[] = {
	{ "board_id", .text = DEVICE_BOARD_ID "\n" },
	{ "device", .link = "../../../{pci}" },
	{ "fw_ver", .text = "{firmware}\n" },
	{ "hca_type", .text = "MT4119\n" },
	{ "hw_rev", .text = "0x0\n" },
	{ "node_desc", .text = "rtally {device}\n" },
	{ "node_guid", .text = "{guid}\n" },
	{ "node_type", .text = "1: CA\n" },
	{ "ports", .children = NODES({ "1", .children = port }) },
	{ "subsystem", .link = "../../../../../class/infiniband" },
	{ "sys_image_guid", .text = "{guid}\n" },
	{ "uevent", .text = "NAME={device}\n" },
	{ 0 },
};

static const struct sysfs_node uverbs_device[] = {
	{ "abi_version", .text = "1\n" },
	{ "dev", .text = "{uverbs_number}\n" },
	{ "device", .link = "../../../{pci}" },
	{ "ibdev", .text = "{device}\n" },
	{ "subsystem", .link = "../../../../../class/infiniband_verbs" },
	{ "uevent", .text = "DEVNAME=infiniband/uverbs{index}\n" },
	{ 0 },
};

/* These count what the kernel's network stack sends and receives, which is nothing. */
static const struct sysfs_node netdev_statistics[] = {
	{ "rx_bytes", .text = "0\n" },
	{ "rx_dropped", .text = "0\n" },
	{ "rx_errors", .text = "0\n" },
	{ "rx_packets", .text = "0\n" },
	{ "tx_bytes", .text = "0\n" },
	{ "tx_dropped", .text = "0\n" },
	{ "tx_errors", .text = "0\n" },
	{ "tx_packets", .text = "0\n" },
	{ 0 },
};

static const struct sysfs_node netdev[] = {
	{ "addr_len", .text = "6\n" },
	{ "address", .text = "{mac}\n" },
	{ "broadcast", .text = "ff:ff:ff:ff:ff:ff\n" },
	{ "carrier", .text = "{1|0}\n" },
	{ "dev_id", .text = "0x0\n" },
	{ "dev_port", .text = "0\n" },
	{ "device", .link = "../../../{pci}" },
	{ "duplex", .text = "{full|unknown}\n" },
	{ "flags", .text = "{flags}\n" },
	{ "ifindex", .text = "{ifindex}\n" },
	{ "iflink", .text = "{ifindex}\n" },
	{ "mtu", .text = "{mtu}\n" },
	{ "operstate", .text = "{up|down}\n" },
	{ "speed", .text = "{speed}\n" },
	{ "statistics", .children = netdev_statistics },
	{ "subsystem", .link = "../../../../../class/net" },
	{ "type", .text = "1\n" },
	{ "uevent", .text = "INTERFACE={netdev}\nIFINDEX={ifindex}\n" },
	{ 0 },
};

/* A ConnectX-5 physical function: DPDK takes other paths for older ones and for virtual ones. */
static const struct sysfs_node pci_function[] = {
	{ "class", .text = "0x020000\n" },
	{ "config", .text = "{config}" },
	{ "current_link_speed", .text = "8.0 GT/s PCIe\n" },
	{ "current_link_width", .text = "16\n" },
	{ "device", .text = "0x1017\n" },
	{ "driver", .link = "../../../bus/pci/drivers/mlx5_core" },
	{ "infiniband", .children = NODES({ "{device}", .children = rdma_device }) },
	{ "infiniband_verbs", .children = NODES({ "uverbs{index}", .children = uverbs_device }) },
	{ "irq", .text = "0\n" },
	{ "local_cpulist", .text = "0-{last_cpu}\n" },
	{ "local_cpus", .text = "{cpu_mask}\n" },
	{ "modalias", .text = MODALIAS "\n" },
	{ "net", .children = NODES({ "{netdev}", .children = netdev }) },
	{ "numa_node", .text = "-1\n" },
	{ "resource", .text = NO_RESOURCE NO_RESOURCE NO_RESOURCE NO_RESOURCE NO_RESOURCE
			      NO_RESOURCE NO_RESOURCE },
	{ "revision", .text = "0x00\n" },
	{ "subsystem", .link = "../../../bus/pci" },
	{ "subsystem_device", .text = "0x0007\n" },
	{ "subsystem_vendor", .text = "0x15b3\n" },
	{ "uevent", .text = "DRIVER=mlx5_core\nPCI_CLASS=20000\nPCI_ID=15B3:1017\n"
			    "PCI_SUBSYS_ID=15B3:0007\nPCI_SLOT_NAME={pci}\nMODALIAS=" MODALIAS
			    "\n" },
	{ "vendor", .text = "0x15b3\n" },
	{ 0 },
};

static const struct sysfs_node devices[] = {
	{ "pci{bus}", .children = NODES({ "{pci}", .children = pci_function }), .each = EACH_DEVICE,
	  .shared = true },
	{ 0 },
};

static const struct sysfs_node class_infiniband[] = {
	{ "{device}", .link = "../../" FUNCTION "/infiniband/{device}", .each = EACH_DEVICE },
	{ 0 },
};

static const struct sysfs_node class_infiniband_verbs[] = {
	{ "abi_version", .text = "6\n" },
	{ "uverbs{index}", .link = "../../" FUNCTION "/infiniband_verbs/uverbs{index}",
	  .each = EACH_DEVICE },
	{ 0 },
};

static const struct sysfs_node class_misc[] = {
	{ "{char_device}", .children = NODES({ "abi_version", .text = "4\n" }),
	  .each = EACH_MISC_DEVICE },
	{ 0 },
};

static const struct sysfs_node class_net[] = {
	{ "{netdev}", .link = "../../" FUNCTION "/net/{netdev}", .each = EACH_DEVICE },
	{ 0 },
};

static const struct sysfs_node classes[] = {
	{ "infiniband", .children = class_infiniband },
	{ "infiniband_verbs", .children = class_infiniband_verbs },
	{ "misc", .children = class_misc, .shared = true },
	{ "net", .children = class_net, .shared = true },
	{ 0 },
};

static const struct sysfs_node bus_devices[] = {
	{ "{pci}", .link = "../../../" FUNCTION, .each = EACH_DEVICE },
	{ 0 },
};

static const struct sysfs_node bound_devices[] = {
	{ "{pci}", .link = "../../../../" FUNCTION, .each = EACH_DEVICE },
	{ 0 },
};

static const struct sysfs_node pci_bus[] = {
	{ "devices", .children = bus_devices, .shared = true },
	{ "drivers", .children = NODES({ "mlx5_core", .children = bound_devices, .shared = true }),
	  .shared = true },
	{ 0 },
};

static const struct sysfs_node sys[] = {
	{ "bus", .children = NODES({ "pci", .children = pci_bus, .shared = true }),
	  .shared = true },
	{ "class", .children = classes, .shared = true },
	{ "devices", .children = devices, .shared = true },
	{ 0 },
};

static const struct sysfs_node dev[] = {
	{ "infiniband", .children = NODES({ "{char_device}", .each = EACH_CHAR_DEVICE }) },
	{ 0 },
};

static const struct sysfs_node top[] = {
	{ "dev", .children = dev, .shared = true },
	{ "sys", .children = sys, .shared = true },
	{ 0 },
};

const struct sysfs_node sysfs_root = { "", .children = top, .shared = true };

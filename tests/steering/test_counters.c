/* The counters object: points, binding and reading. */
#include <pthread.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5-abi.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/verbs/counters.h"
#include "support/flows.h"

#define MOST_SLOTS 8191

static struct endpoint port;

static struct ibv_flow *bind_to_port(struct ibv_counters *counters, uint16_t udp_port)
{
	return add_flow(port.qp, (struct plan){ .counters = counters,
						.specs = { spec_udp(udp_port, 0xffff) } });
}

static void points_add_into_their_slots(void **state)
{
	struct meter meter = { .counters = make_counters(port.context) };
	const uint64_t expected[] = { 6, 3 * UDP_TO_SIZE, 0, 3 + 3 * UDP_TO_SIZE, 0, 77 };
	uint64_t values[] = { 77, 77, 77, 77, 77, 77 };

	attach_point(meter.counters, IBV_COUNTER_PACKETS, 0);
	attach_point(meter.counters, IBV_COUNTER_PACKETS, 3);
	attach_point(meter.counters, IBV_COUNTER_BYTES, 3);
	meter.flow = bind_to_port(meter.counters, 1);
	inject_many(0, udp_to(1), 3);
	inject(0, udp_to(2));
	inject(1, udp_to(1));

	assert_int_equal(ibv_read_counters(meter.counters, values, 3, 0), EINVAL);
	assert_int_equal(ibv_read_counters(meter.counters, values, 0, 0), EINVAL);
	assert_int_equal(ibv_read_counters(meter.counters, values, 5, 2), EINVAL);
	assert_int_equal(ibv_read_counters(meter.counters, NULL, 5, 0), EFAULT);
	assert_int_equal(values[0], 77);
	for (uint32_t flags = 0; flags <= IBV_READ_COUNTERS_ATTR_PREFER_CACHED; flags++) {
		assert_int_equal(ibv_read_counters(meter.counters, values, 5, flags), 0);
		assert_memory_equal(values, expected, sizeof(values));
	}
	remove_meter(meter);
}

static void values_outlast_their_flows(void **state)
{
	struct meter meter = { .counters = make_counters(port.context) };
	struct ibv_flow *second;
	uint64_t values[3];

	assert_int_equal(ibv_read_counters(meter.counters, values, 3, 0), EINVAL);
	meter.flow = bind_to_port(meter.counters, 1);
	second = bind_to_port(meter.counters, 2);
	inject(0, udp_to(1));
	inject(0, udp_to(2));
	assert_int_equal(ibv_destroy_counters(meter.counters), EBUSY);
	assert_int_equal(ibv_destroy_qp(port.qp), EBUSY);
	assert_int_equal(ibv_destroy_flow(meter.flow), 0);
	inject(0, udp_to(1));
	assert_int_equal(meter_packets(meter), 2);
	assert_int_equal(ibv_destroy_flow(second), 0);
	assert_int_equal(ibv_read_counters(meter.counters, values, 3, 0), EINVAL);

	attach_point(meter.counters, IBV_COUNTER_PACKETS, 2);
	meter.flow = bind_to_port(meter.counters, 3);
	inject(0, udp_to(3));
	assert_int_equal(ibv_read_counters(meter.counters, values, 3, 0), 0);
	assert_int_equal(values[0], 3);
	assert_int_equal(values[2], 3);
	remove_meter(meter);
}

static void a_new_object_starts_from_zero(void **state)
{
	for (unsigned int round = 1; round < 4; round++) {
		struct meter meter = add_meter(port.qp, (struct plan){ 0 });

		assert_int_equal(meter_packets(meter), 0);
		inject_many(0, udp_to(1), round);
		assert_int_equal(meter_packets(meter), round);
		remove_meter(meter);
	}
}

static void a_failed_binding_can_be_retried(void **state)
{
	struct meter meter = { .counters = make_counters(port.context) };
	struct plan stray_bits = { .counters = meter.counters, .specs = { spec_udp(3, 1) } };
	struct plan twice = { .counters = meter.counters };
	uint64_t values[2];

	twice.specs[0].flow_count = (struct ibv_flow_spec_counter_action){
		IBV_FLOW_SPEC_ACTION_COUNT, sizeof(twice.specs[0].flow_count), meter.counters
	};
	assert_refused(try_flow(port.qp, twice), EINVAL);
	assert_refused(try_flow(port.qp, stray_bits), EINVAL);
	assert_int_equal(ibv_read_counters(meter.counters, values, 2, 0), EINVAL);
	meter.flow = bind_to_port(meter.counters, 1);
	assert_refused(try_flow(port.qp, stray_bits), EINVAL);
	inject(0, udp_to(1));
	assert_int_equal(meter_packets(meter), 1);
	remove_meter(meter);
}

static void high_indexes_need_long_buffers(void **state)
{
	static const uint32_t indexes[] = { MOST_SLOTS - 1, MOST_SLOTS, UINT32_MAX };
	static uint64_t values[MOST_SLOTS];

	for (size_t i = 0; i < 3; i++) {
		struct meter meter = { .counters = make_counters(port.context) };

		attach_point(meter.counters, IBV_COUNTER_BYTES, indexes[i]);
		meter.flow = bind_to_port(meter.counters, 1);
		inject(0, udp_to(1));
		assert_int_equal(ibv_read_counters(meter.counters, values, MOST_SLOTS, 0),
				 i ? EINVAL : 0);
		assert_int_equal(values[MOST_SLOTS - 1], UDP_TO_SIZE);
		remove_meter(meter);
	}
}

static void only_normal_flows_count(void **state)
{
	for (int type = IBV_FLOW_ATTR_ALL_DEFAULT; type <= IBV_FLOW_ATTR_SNIFFER; type++) {
		struct meter meter = add_meter(port.qp, (struct plan){ .type = type });
		uint64_t values[2];

		assert_int_equal(ibv_read_counters(meter.counters, values, 2, 0), EINVAL);
		assert_int_equal(ibv_destroy_counters(meter.counters), EBUSY);
		remove_meter(meter);
	}
}

struct driver_data {
	uint32_t lists, reserved;
	struct mlx5_ib_flow_counters_data list;
	uint64_t tail;
};

/* A flow for every frame, made without libmlx5. */
static int bind_by_ioctl(uint32_t counters, const struct driver_data *data, size_t data_size,
			 uint32_t *flow)
{
	const struct uverbs_file file = { port.context->cmd_fd, RDMA_DRIVER_MLX5 };
	const struct ib_uverbs_flow_spec_action_count count = { .type = IBV_FLOW_SPEC_ACTION_COUNT,
								.size = sizeof(count),
								.handle = counters };
	const struct ib_uverbs_create_flow head = {
		.qp_handle = port.qp->handle,
		.flow_attr = { .size = sizeof(count), .num_of_specs = 1, .port = PORT },
	};
	struct ib_uverbs_create_flow_resp response = { 0 };
	char request[sizeof(head) + sizeof(count)];
	struct command_buffer command;
	int error;

	memcpy(mempcpy(request, &head, sizeof(head)), &count, sizeof(count));
	command_init(&command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, NULL);
	command_in_u64(&command, UVERBS_ATTR_WRITE_CMD,
		       IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_FLOW);
	command_in(&command, UVERBS_ATTR_CORE_IN, request, sizeof(request));
	command_out(&command, UVERBS_ATTR_CORE_OUT, &response, sizeof(response));
	command_in(&command, UVERBS_ATTR_UHW_IN, data, data_size);
	error = command_execute(&file, &command);
	*flow = response.flow_handle;
	return error;
}

static int bind_points(uint32_t counters, const struct mlx5_ib_flow_counters_desc *points,
		       uint32_t count, uint32_t *flow)
{
	const struct driver_data data = { 1,
					  .list = { .counters_data = (uintptr_t)points, count } };

	return bind_by_ioctl(counters, &data, sizeof(data), flow);
}

/* `order` has a letter for each attribute: handle, buffer, flags, or unknown. */
static int read_in_order(const char *order, uint32_t counters, uint64_t values[2])
{
	const struct uverbs_file file = { port.context->cmd_fd, RDMA_DRIVER_MLX5 };
	struct command_buffer read;

	command_init(&read, UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_READ, NULL);
	for (; *order; order++) {
		if (*order == 'h')
			command_object(&read, UVERBS_ATTR_READ_COUNTERS_HANDLE, counters);
		else if (*order == 'b')
			command_out(&read, UVERBS_ATTR_READ_COUNTERS_BUFF, values,
				    2 * sizeof(*values));
		else
			command_in_u32(&read, *order == 'f' ? UVERBS_ATTR_READ_COUNTERS_FLAGS : 15,
				       0);
	}
	return command_execute(&file, &read);
}

static void check_orders_of_attributes(uint32_t counters, uint64_t packets)
{
	static const struct {
		const char *order;
		int error;
	} cases[] = {
		{ "hbf", 0 },	    { "hb", 0 },       { "fbh", 0 },
		{ "hfb", 0 },	    { "hf", EINVAL },  { "bf", EINVAL },
		{ "hbff", EINVAL }, { "hhb", EINVAL }, { "hbfu", EPROTONOSUPPORT },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		uint64_t values[2] = { 0 };

		assert_int_equal(read_in_order(cases[i].order, counters, values), cases[i].error);
		assert_int_equal(values[1], cases[i].error ? 0 : packets);
	}
	assert_int_equal(read_in_order("hbf", counters + 100, NULL), ENOENT);
	assert_int_equal(read_in_order("hbf", port.qp->handle, NULL), EINVAL);
}

static void the_abi_checks_points_and_counts(void **state)
{
	const struct uverbs_file file = { port.context->cmd_fd, RDMA_DRIVER_MLX5 };
	const struct mlx5_ib_flow_counters_desc points[] = { { IBV_COUNTER_BYTES, 0 },
							     { IBV_COUNTER_PACKETS, 1 },
							     { 2, 2 } };
	struct driver_data none = { 0 }, two = { .lists = 2 }, tail = { 1, .tail = 1 };
	struct command_buffer destroy;
	uint32_t counters, flow, other;
	uint64_t values[2];

	assert_int_equal(command_create_counters(&file, 0, NULL, &counters), 0);
	assert_int_equal(bind_points(counters + 1, points, 2, &flow), ENOENT);
	assert_int_equal(bind_points(port.qp->handle, points, 2, &flow), EINVAL);
	assert_int_equal(bind_by_ioctl(counters, &none, 4, &flow), EOPNOTSUPP);
	assert_int_equal(bind_by_ioctl(counters, &tail, sizeof(tail), &flow), EOPNOTSUPP);
	assert_int_equal(bind_by_ioctl(counters, &two, sizeof(two), &flow), EINVAL);
	assert_int_equal(bind_by_ioctl(counters, &none, sizeof(none), &flow), EINVAL);
	assert_int_equal(bind_points(counters, points, MOST_SLOTS + 1, &flow), EINVAL);
	assert_int_equal(bind_points(counters, NULL, 2, &flow), EFAULT);
	assert_int_equal(bind_points(counters, points, 3, &flow), EINVAL);
	assert_int_equal(bind_points(counters, points, 2, &flow), 0);
	assert_int_equal(bind_points(counters, points, 2, &other), EINVAL);

	inject_many(0, udp_to(1), 5);
	assert_int_equal(command_read_counters(&file, counters, values, 2, 0, NULL), 0);
	assert_int_equal(values[0], 5 * UDP_TO_SIZE);
	assert_int_equal(values[1], 5);
	check_orders_of_attributes(counters, 5);
	assert_int_equal(command_destroy_counters(&file, counters), EBUSY);
	command_init(&destroy, UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY, NULL);
	command_object(&destroy, UVERBS_ATTR_DESTROY_FLOW_HANDLE, flow);
	assert_int_equal(command_execute(&file, &destroy), 0);
	assert_int_equal(command_destroy_counters(&file, counters), 0);
}

static atomic_bool changes_are_over;
static atomic_uint wrong_reads;

static void *read_through_changes(void *handle)
{
	while (!changes_are_over) {
		uint64_t values[2] = { 1, 1 };
		int error = read_in_order("hbf", *(uint32_t *)handle, values);

		wrong_reads += error ? error != EINVAL && error != ENOENT : values[0] || values[1];
	}
	return NULL;
}

/* The lowest free handle goes first, so each new object has that of the one before. */
static void reads_are_safe_beside_binding_and_destruction(void **state)
{
	const struct uverbs_file file = { port.context->cmd_fd, RDMA_DRIVER_MLX5 };
	pthread_t reader;
	uint32_t handle;

	assert_int_equal(command_create_counters(&file, 0, NULL, &handle), 0);
	assert_int_equal(command_destroy_counters(&file, handle), 0);
	assert_int_equal(pthread_create(&reader, NULL, read_through_changes, &handle), 0);
	for (int i = 0; i < 200; i++)
		remove_meter(add_meter(port.qp, (struct plan){ 0 }));
	changes_are_over = true;
	pthread_join(reader, NULL);
	assert_int_equal(wrong_reads, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(points_add_into_their_slots),
		cmocka_unit_test(values_outlast_their_flows),
		cmocka_unit_test(a_new_object_starts_from_zero),
		cmocka_unit_test(a_failed_binding_can_be_retried),
		cmocka_unit_test(high_indexes_need_long_buffers),
		cmocka_unit_test(only_normal_flows_count),
		cmocka_unit_test(reads_are_safe_beside_binding_and_destruction),
		cmocka_unit_test(the_abi_checks_points_and_counts),
	};

	raw_open(&port, 0);
	return cmocka_run_group_tests(tests, join_fabric, leave_fabric);
}

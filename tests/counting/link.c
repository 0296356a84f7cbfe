#include "counting/link.h"

#include <rtally.h>

#include "support/flows.h"

#define UDP_HEADERS_SIZE 42

struct ibv_context *device;
static struct endpoint sender;

int link_up(void **state)
{
	assert_int_equal(rtally_device_open("mlx5_0", &device), 0);
	raw_start(&sender, 1, 0);
	return 0;
}

int link_down(void **state)
{
	endpoint_close(&sender);
	rtally_device_close(device);
	return 0;
}

void send_udp(uint16_t dst_port, unsigned int count)
{
	const struct packet packet = make_packet((struct headers){
		.dst_mac = multicast_mac,
		.dst_port = dst_port,
		.payload_size = UDP_FRAME_SIZE - UDP_HEADERS_SIZE,
	});

	while (count--)
		raw_send(&sender, packet, 0);
}

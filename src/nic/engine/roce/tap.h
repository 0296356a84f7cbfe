/*
 * Copies RDMA packets, as the frames that they would be on the wire, to the run's capture and to
 * the device's sniffer flows. port.c calls it for each packet that it counts.
 */
#pragma once

#include "nic/engine/qp/qp.h"
#include "nic/fabric/layout.h"

static inline bool port_is_tapped(const struct engine *engine, const struct fabric_device *device)
{
	return engine->capture || device->has_sniffers;
}

/*
 * `data` is as on a link. `qp` may be NULL for a datagram. If `data` is NULL and there is a
 * payload, the packet is the QP's next request, and that is read from the send queue. Or it is a
 * response that the link encoded before the device had a sniffer, and that is not shown.
 */
void tap_sent(struct engine *engine, unsigned int device, const struct engine_qp *qp,
	      const struct packet *run, const uint8_t *data);

/* `qp` is NULL if the packet is for none. */
void tap_received(unsigned int device, const struct engine_qp *qp, const struct rx_packet *rx);

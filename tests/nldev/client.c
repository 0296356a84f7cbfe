#include "nldev/client.h"

#include <stdlib.h>
#include <string.h>

/* As iproute2 has it: a longer datagram is an error. */
#define RECEIVE_SIZE 4096
#define MOST_FIELDS (1 << 21)

struct answer answer;

struct mnl_socket *open_netlink(void)
{
	struct mnl_socket *socket = mnl_socket_open(NETLINK_RDMA);

	assert_non_null(socket);
	assert_int_equal(mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID), 0);
	return socket;
}

struct nlmsghdr *make_request(unsigned int command, uint16_t flags, const struct field *fields)
{
	static _Alignas(struct nlmsghdr) char buffer[512];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	request->nlmsg_seq = 7;
	for (; fields && fields->type; fields++)
		mnl_attr_put_u32(request, fields->type, fields->number);
	return request;
}

static bool is_nest(const struct nlattr *attribute)
{
	static const uint16_t unmarked[] = {
		ATTR(RES_SUMMARY),  ATTR(RES_SUMMARY_ENTRY),  ATTR(RES_QP),  ATTR(RES_QP_ENTRY),
		ATTR(RES_MR),	    ATTR(RES_MR_ENTRY),	      ATTR(RES_SRQ), ATTR(RES_SRQ_ENTRY),
		ATTR(STAT_COUNTER), ATTR(STAT_COUNTER_ENTRY),
	};

	for (size_t i = 0; i < MNL_ARRAY_SIZE(unmarked); i++) {
		if (attribute->nla_type == unmarked[i])
			return true;
	}
	return attribute->nla_type & NLA_F_NESTED;
}

static int keep_attribute(const struct nlattr *attribute, void *unused)
{
	struct field *field = &answer.fields[answer.count++];
	size_t size = mnl_attr_get_payload_len(attribute);

	assert_true(answer.count < MOST_FIELDS);
	*field = (struct field){ .type = mnl_attr_get_type(attribute) };
	if (is_nest(attribute))
		return size ? mnl_attr_parse_nested(attribute, keep_attribute, NULL) : MNL_CB_OK;
	if (size == sizeof(uint8_t))
		field->number = mnl_attr_get_u8(attribute);
	if (size == sizeof(uint32_t))
		field->number = mnl_attr_get_u32(attribute);
	if (size == sizeof(uint64_t))
		field->number = mnl_attr_get_u64(attribute);
	if (size < sizeof(field->text))
		memcpy(field->text, mnl_attr_get_payload(attribute), size);
	return MNL_CB_OK;
}

int read_answer(struct mnl_socket *socket)
{
	_Alignas(struct nlmsghdr) char buffer[RECEIVE_SIZE];
	const struct nlmsghdr *message = (const struct nlmsghdr *)buffer;

	if (!answer.fields)
		answer.fields = malloc(MOST_FIELDS * sizeof(*answer.fields));
	answer.count = answer.messages = 0;
	for (;; answer.messages++) {
		ssize_t size = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

		assert_int_equal(size, message->nlmsg_len);
		assert_int_equal(message->nlmsg_seq, 7);
		assert_int_equal(message->nlmsg_pid, mnl_socket_get_portid(socket));
		if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
			return -*(const int *)mnl_nlmsg_get_payload(message);
		assert_int_equal(mnl_attr_parse(message, 0, keep_attribute, NULL), MNL_CB_OK);
	}
}

int send_request(const struct nlmsghdr *request)
{
	struct mnl_socket *socket = open_netlink();
	int error;

	assert_int_equal(mnl_socket_sendto(socket, request, request->nlmsg_len),
			 request->nlmsg_len);
	error = read_answer(socket);
	assert_false(is_readable(mnl_socket_get_fd(socket), 0));
	mnl_socket_close(socket);
	return error;
}

int ask(unsigned int command, const struct field *fields)
{
	return send_request(make_request(command, 0, fields));
}

int dump(unsigned int command, const struct field *fields)
{
	return send_request(make_request(command, NLM_F_DUMP, fields));
}

size_t count_in_answer(uint16_t type)
{
	size_t count = 0;

	for (size_t i = 0; i < answer.count; i++)
		count += answer.fields[i].type == type;
	return count;
}

uint64_t number_in_answer(uint16_t type)
{
	for (size_t i = 0; i < answer.count; i++) {
		if (answer.fields[i].type == type)
			return answer.fields[i].number;
	}
	fail_msg("the answer has no attribute %u", type);
	return 0;
}

uint64_t counter_in_answer(const char *name)
{
	for (size_t i = 0; i + 1 < answer.count; i++) {
		if (strcmp(answer.fields[i].text, name) == 0)
			return answer.fields[i + 1].number;
	}
	fail_msg("the answer has no counter %s", name);
	return 0;
}

/* Reads a device's QPs, counter sets, regions and hardware counters from RDMA netlink. */
#include "lib/stats/scan.h"

#include <errno.h>
#include <string.h>

#include "lib/array.h"

/* These lists follow the kernel's enums, and end with NULL. */
static const char *const qp_types[] = {
	"SMI",		 "GSI",	    "RC",	  "UC",	     "UD",	"RAW_IPV6",
	"RAW_ETHERTYPE", "UNKNOWN", "RAW_PACKET", "XRC_INI", "XRC_TGT", NULL,
};
static const char *const qp_states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR", NULL };
static const char *const modes[] = { "none", "auto", "manual", NULL };

#define QP_TYPE_DRIVER 0xff

struct dump;

struct listing {
	const char *what;
	enum rtally_kind kind;
	enum rdma_nldev_command command;
	uint32_t statistics_of; /* for STAT_GET */
	uint16_t table;
	void (*read_entry)(struct dump *dump, struct attributes entry);
};

struct dump {
	struct scan *scan;
	const struct listing *listing;
	size_t first_qp; /* of this device */
	size_t first_mr;
	size_t next_mr;		       /* whose counters should come next */
	struct rtally_record previous; /* the last one with counters */
};

static const char *name_in(const char *const *names, uint64_t value)
{
	for (; *names; names++) {
		if (!value--)
			return *names;
	}
	return "UNKNOWN";
}

static void copy_number(struct rtally_record *record, enum rtally_number field,
			struct attributes entry, uint16_t type)
{
	uint64_t value;

	if (attribute_number(entry, type, &value))
		record_set(record, field, value);
}

static void copy_name(struct rtally_record *record, enum rtally_text field, struct attributes entry,
		      uint16_t type, const char *const *names)
{
	uint64_t value;

	if (attribute_number(entry, type, &value))
		record->texts[field] = names == qp_types && value == QP_TYPE_DRIVER
					       ? "DRIVER"
					       : name_in(names, value);
}

static const char *next_counter(struct attributes *table, uint64_t *value)
{
	struct attributes entry;

	while (attributes_next(table, &entry)) {
		const char *name =
			attribute_string(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME);

		if (name &&
		    attribute_number(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value))
			return name;
	}
	return NULL;
}

/* The entries of a dump all have the same counters, so each borrows the names of the last. */
static void copy_counters(struct dump *dump, struct rtally_record *record, struct attributes entry)
{
	struct attributes table = attribute_nest(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	struct rtally_snapshot *snapshot = dump->scan->snapshot;
	uint64_t value, unused;
	const char *name;

	while ((name = next_counter(&table, &value))) {
		const char *kept =
			rtally_record_counter(&dump->previous, record->counter_count, &unused);

		if (!kept || strcmp(kept, name) != 0)
			kept = snapshot_copy(snapshot, name);
		record_add_counter(snapshot, record, kept, value);
	}
	if (record->counter_count)
		dump->previous = *record;
}

static struct rtally_record identify(const struct dump *dump, enum rtally_kind kind,
				     struct attributes entry, uint16_t id_type)
{
	struct rtally_record record = record_start(dump->scan->snapshot, kind, dump->scan->device);

	copy_number(&record, RTALLY_NUMBER_ID, entry, id_type);
	copy_number(&record, RTALLY_NUMBER_PORT, entry, RDMA_NLDEV_ATTR_PORT_INDEX);
	return record;
}

static void read_qp(struct dump *dump, struct attributes entry)
{
	struct rtally_record qp = identify(dump, RTALLY_KIND_QP, entry, RDMA_NLDEV_ATTR_RES_LQPN);

	copy_number(&qp, RTALLY_NUMBER_REMOTE_QP, entry, RDMA_NLDEV_ATTR_RES_RQPN);
	copy_name(&qp, RTALLY_TEXT_TYPE, entry, RDMA_NLDEV_ATTR_RES_TYPE, qp_types);
	copy_name(&qp, RTALLY_TEXT_STATE, entry, RDMA_NLDEV_ATTR_RES_STATE, qp_states);
	scan_owner(dump->scan, &qp, entry);
	snapshot_add_record(dump->scan->snapshot, &qp);
}

/* Returns how many there are. */
static uint64_t mark_members(const struct dump *dump, const struct rtally_record *set,
			     struct attributes members)
{
	struct attributes member;
	uint64_t count = 0;

	for (; attributes_next(&members, &member); count++) {
		struct rtally_record key =
			identify(dump, RTALLY_KIND_QP, member, RDMA_NLDEV_ATTR_RES_LQPN);
		struct rtally_record *qp = snapshot_search(set->snapshot, dump->first_qp, &key);

		/* A QP has no port until it leaves RESET. */
		record_set(&key, RTALLY_NUMBER_PORT, set->numbers[RTALLY_NUMBER_PORT]);
		if (!qp)
			qp = snapshot_search(set->snapshot, dump->first_qp, &key);
		if (!qp)
			continue;
		record_set(qp, RTALLY_NUMBER_QP_SET, set->numbers[RTALLY_NUMBER_ID]);
		qp->set_port = set->numbers[RTALLY_NUMBER_PORT];
	}
	return count;
}

static void read_qp_set(struct dump *dump, struct attributes entry)
{
	struct rtally_record set =
		identify(dump, RTALLY_KIND_QP_SET, entry, RDMA_NLDEV_ATTR_STAT_COUNTER_ID);
	uint64_t members = mark_members(dump, &set, attribute_nest(entry, RDMA_NLDEV_ATTR_RES_QP));
	size_t count = rtally_snapshot_count(set.snapshot, RTALLY_KIND_QP_SET);
	struct rtally_record *last = count ? snapshot_search(set.snapshot, count - 1, &set) : NULL;

	if (!(dump->scan->kinds & RTALLY_KIND_QP_SET))
		return;
	/* A set with more QPs than fit a message may go on in entries that have no counters. */
	if (last) {
		struct attributes counters = attribute_nest(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

		if (counters.start == counters.end)
			last->numbers[RTALLY_NUMBER_QPS] += members;
		return;
	}
	record_set(&set, RTALLY_NUMBER_QPS, members);
	copy_name(&set, RTALLY_TEXT_TYPE, entry, RDMA_NLDEV_ATTR_RES_TYPE, qp_types);
	copy_name(&set, RTALLY_TEXT_MODE, entry, RDMA_NLDEV_ATTR_STAT_MODE, modes);
	scan_owner(dump->scan, &set, entry);
	copy_counters(dump, &set, entry);
	snapshot_add_record(dump->scan->snapshot, &set);
}

/* A driver describes a region in pairs of a key and a value; mlx5 has the key "odp". */
static const char *paging_of(struct attributes entry)
{
	struct attributes pairs = attribute_nest(entry, RDMA_NLDEV_ATTR_DRIVER);
	struct attributes item;

	while (attributes_next(&pairs, &item)) {
		const char *value;

		if (item.end - item.start != sizeof("odp") ||
		    memcmp(item.start, "odp", sizeof("odp")) != 0)
			continue;
		value = attribute_string(pairs, RDMA_NLDEV_ATTR_DRIVER_STRING);
		if (value)
			return strcmp(value, "implicit") ? "explicit" : "implicit";
	}
	return NULL;
}

static void read_mr(struct dump *dump, struct attributes entry)
{
	struct rtally_record mr = identify(dump, RTALLY_KIND_MR, entry, RDMA_NLDEV_ATTR_RES_MRN);

	copy_number(&mr, RTALLY_NUMBER_LENGTH, entry, RDMA_NLDEV_ATTR_RES_MRLEN);
	mr.texts[RTALLY_TEXT_TYPE] = paging_of(entry);
	scan_owner(dump->scan, &mr, entry);
	snapshot_add_record(dump->scan->snapshot, &mr);
}

static void read_mr_counters(struct dump *dump, struct attributes entry)
{
	struct rtally_record key = identify(dump, RTALLY_KIND_MR, entry, RDMA_NLDEV_ATTR_RES_MRN);
	struct rtally_record *mr = snapshot_search(key.snapshot, dump->next_mr, &key);

	/* Both dumps are in the order of ids, unless something has changed in between. */
	if (!mr)
		mr = snapshot_search(key.snapshot, dump->first_mr, &key);
	if (!mr || mr->counter_count)
		return;
	dump->next_mr = mr + 1 - rtally_snapshot_record(key.snapshot, RTALLY_KIND_MR, 0);
	copy_counters(dump, mr, entry);
}

/* In this order, because the statistics complete the records of the listing before them. */
static const struct listing listings[] = {
	{ "QPs", RTALLY_KIND_QP, RDMA_NLDEV_CMD_RES_QP_GET, 0, RDMA_NLDEV_ATTR_RES_QP, read_qp },
	{ "QP counter sets", RTALLY_KIND_QP_SET, RDMA_NLDEV_CMD_STAT_GET, RDMA_NLDEV_ATTR_RES_QP,
	  RDMA_NLDEV_ATTR_STAT_COUNTER, read_qp_set },
	{ "regions", RTALLY_KIND_MR, RDMA_NLDEV_CMD_RES_MR_GET, 0, RDMA_NLDEV_ATTR_RES_MR,
	  read_mr },
	{ "page statistics", RTALLY_KIND_MR, RDMA_NLDEV_CMD_STAT_GET, RDMA_NLDEV_ATTR_RES_MR,
	  RDMA_NLDEV_ATTR_RES_MR, read_mr_counters },
};

static void read_table(struct attributes reply, void *context)
{
	struct dump *dump = context;
	struct attributes table = attribute_nest(reply, dump->listing->table);
	struct attributes entry;

	while (attributes_next(&table, &entry))
		dump->listing->read_entry(dump, entry);
}

static void run_dump(struct dump *dump)
{
	const struct listing *listing = dump->listing;
	struct scan *scan = dump->scan;
	size_t first = rtally_snapshot_count(scan->snapshot, listing->kind);
	struct nlmsghdr *request =
		nldev_start(scan->nldev, listing->command, NLM_F_DUMP, scan->netlink_index);
	int err;

	if (listing->statistics_of)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_STAT_RES, listing->statistics_of);
	err = nldev_exchange(scan->nldev, read_table, dump);
	snapshot_sort(scan->snapshot, listing->kind, first);

	/* A kernel from before these statistics has none to lose. */
	if (!err || (listing->statistics_of && (err == EINVAL || err == EOPNOTSUPP)))
		return;
	snapshot_add_problem(scan->snapshot, listing->kind,
			     snapshot_string(scan->snapshot, "%s: cannot list %s: %s", scan->device,
					     listing->what, strerror(err)));
}

void scan_resources(struct scan *scan)
{
	struct dump dump = {
		.scan = scan,
		.first_qp = rtally_snapshot_count(scan->snapshot, RTALLY_KIND_QP),
		.first_mr = rtally_snapshot_count(scan->snapshot, RTALLY_KIND_MR),
		.previous.snapshot = scan->snapshot,
	};
	/* Only the sets tell which of them a QP is bound to. */
	unsigned int kinds = scan->kinds | (scan->kinds & RTALLY_KIND_QP ? RTALLY_KIND_QP_SET : 0);

	for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
		dump.listing = &listings[i];
		if (kinds & listings[i].kind)
			run_dump(&dump);
	}
}

struct port_query {
	struct scan *scan;
	struct rtally_record *port;
};

static struct nlmsghdr *start_port_query(const struct port_query *query)
{
	struct nlmsghdr *request = nldev_start(query->scan->nldev, RDMA_NLDEV_CMD_STAT_GET,
					       NLM_F_ACK, query->scan->netlink_index);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX,
			 query->port->numbers[RTALLY_NUMBER_PORT]);
	return request;
}

static void read_port_counters(struct attributes reply, void *context)
{
	struct attributes table = attribute_nest(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	const struct port_query *query = context;
	const char *name;
	uint64_t value;

	while ((name = next_counter(&table, &value)))
		scan_add_hardware_counter(query->scan, query->port, name, value);
}

bool scan_netlink_counters(struct scan *scan, struct rtally_record *port)
{
	struct port_query query = { scan, port };
	size_t before = port->counter_count;

	start_port_query(&query);
	nldev_exchange(scan->nldev, read_port_counters, &query);
	return port->counter_count > before;
}

static void read_qp_mode(struct attributes reply, void *port)
{
	copy_name(port, RTALLY_TEXT_MODE, reply, RDMA_NLDEV_ATTR_STAT_MODE, modes);
	copy_number(port, RTALLY_NUMBER_AUTO_BY, reply, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK);
}

void scan_qp_mode(struct scan *scan, struct rtally_record *port)
{
	struct nlmsghdr *request = start_port_query(&(struct port_query){ scan, port });

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_NONE);
	nldev_exchange(scan->nldev, read_qp_mode, port);
}

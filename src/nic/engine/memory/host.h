/* What the kernel can tell about this process's memory. Ranges are of whole pages. */
#pragma once

#include "nic/util/range.h"

/* Returns 0 to go on. Any other value ends the walk, and is its result. */
typedef int range_visitor(struct range range, void *argument);

/* Faults the pages in. EFAULT if any is unmapped or lacks the right. */
int host_populate(struct range range, bool write);

/* Visits, whole, each mapping that overlaps the range. Does not allocate. */
int host_visit_mappings(struct range range, range_visitor *visit, void *argument);

/* Visits the runs of resident pages. The range may have holes. */
int host_visit_resident(struct range range, range_visitor *visit, void *argument);

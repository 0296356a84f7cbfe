/* Intrusive circular lists. An entry that is on no list points to itself. */
#pragma once

#include <stdbool.h>

#include "nic/util/macros.h"

struct list {
	struct list *next, *prev;
};

#define LIST_EMPTY_AT(name)                                                                        \
	{                                                                                          \
		&(name), &(name)                                                                   \
	}

#define list_for_each(node, head)                                                                  \
	for ((node) = (head)->next; (node) != (head); (node) = (node)->next)

/* The body may remove `node`, and no other entry. */
#define list_for_each_safe(node, following, head)                                                  \
	for ((node) = (head)->next, (following) = (node)->next; (node) != (head);                  \
	     (node) = (following), (following) = (node)->next)

static inline void list_init(struct list *list)
{
	list->next = list->prev = list;
}

static inline bool list_is_empty(const struct list *list)
{
	return list->next == list;
}

static inline bool list_is_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->prev = head->prev;
	node->next = head;
	head->prev->next = node;
	head->prev = node;
}

/* Harmless for an entry that is on no list. */
static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

/* Makes `to` the head of all that was on `from`. */
static inline void list_take_all(struct list *to, struct list *from)
{
	list_init(to);
	list_append(from, to);
	list_remove(from);
}

/* Moves all that is on `from` to the end of `to`. */
static inline void list_append_all(struct list *to, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->prev = to->prev;
	to->prev->next = from->next;
	from->prev->next = to;
	to->prev = from->prev;
	list_init(from);
}

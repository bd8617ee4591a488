/* SPDX-License-Identifier: BSD-3-Clause */
/* A doubly linked ring whose head is a link like any other. */
#ifndef PP_OPAL_UTIL_LIST_H
#define PP_OPAL_UTIL_LIST_H

#include <stdbool.h>

struct pp_link {
    struct pp_link *next;
    struct pp_link *previous;
};

static inline void pp_list_init(struct pp_link *head)
{
    head->next = head->previous = head;
}

static inline bool pp_list_is_empty(const struct pp_link *head)
{
    return head->next == head;
}

static inline void pp_list_append(struct pp_link *head, struct pp_link *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void pp_list_remove(struct pp_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

/* The list must not be empty. */
static inline struct pp_link *pp_list_take_first(struct pp_link *head)
{
    struct pp_link *first = head->next;

    head->next = first->next;
    head->next->previous = head;
    return first;
}

#endif

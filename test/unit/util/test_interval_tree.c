/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/interval_tree.h"
#include "test/support/random.h"
#include "test/support/testing.h"

#define NODES 400

static struct pp_interval nodes[NODES];
static bool present[NODES];

/* Returns the subtree's height. */
static int check_shape(const struct pp_interval *node, const struct pp_interval *parent)
{
    if (!node)
        return 0;
    uintptr_t end = node->end;
    int left = check_shape(node->child[0], node);
    int right = check_shape(node->child[1], node);

    for (int side = 0; side < 2; side++) {
        if (node->child[side] && node->child[side]->subtree_end > end)
            end = node->child[side]->subtree_end;
    }
    assert_ptr_equal(node->parent, parent);
    assert_int_equal(node->subtree_end, end);
    assert_int_equal(node->balance, right - left);
    assert_true(abs(right - left) <= 1);
    return 1 + (left > right ? left : right);
}

static void check_query(const struct pp_interval_tree *tree, uintptr_t start, uintptr_t end,
                        bool covering)
{
    bool found[NODES] = {false};
    uintptr_t previous_start = 0;
    struct pp_interval *node = covering ? pp_interval_first_cover(tree, start, end)
                                        : pp_interval_first_overlap(tree, start, end);

    while (node) {
        assert_false(found[node - nodes]);
        assert_true(node->start >= previous_start);
        found[node - nodes] = true;
        previous_start = node->start;
        node = covering ? pp_interval_next_cover(node, start, end)
                        : pp_interval_next_overlap(node, start, end);
    }
    for (size_t i = 0; i < NODES; i++) {
        bool matches = covering ? nodes[i].start <= start && nodes[i].end >= end
                                : nodes[i].start < end && nodes[i].end > start;
        assert_int_equal(found[i], present[i] && matches);
    }
}

static void remove_overlaps(struct pp_interval_tree *tree, uintptr_t start, uintptr_t end)
{
    for (struct pp_interval *node = pp_interval_first_overlap(tree, start, end), *next; node;
         node = next) {
        next = pp_interval_next_overlap(node, start, end);
        pp_interval_remove(tree, node);
        present[node - nodes] = false;
    }
    assert_null(pp_interval_first_overlap(tree, start, end));
}

static void compare_with_brute_force(uint64_t *random, uint32_t space, uint32_t longest)
{
    struct pp_interval_tree tree = {NULL};

    memset(present, 0, sizeof present);
    for (int step = 0; step < 8000; step++) {
        size_t i = random_below(random, NODES);
        uintptr_t start = random_below(random, space);
        uintptr_t end = start + 1 + random_below(random, 1 + random_below(random, longest));

        check_query(&tree, start, end, true);
        check_query(&tree, start, end, false);
        assert_int_equal(pp_interval_find_place(&tree, start, end).overlaps,
                         pp_interval_first_overlap(&tree, start, end) != NULL);
        if (step % 500 == 0) {
            remove_overlaps(&tree, start, end);
        } else if ((present[i] = !present[i])) {
            nodes[i].start = start;
            nodes[i].end = end;
            pp_interval_insert(&tree, &nodes[i]);
        } else {
            pp_interval_remove(&tree, &nodes[i]);
        }
        check_shape(tree.root, NULL);
    }
}

TEST(agrees_with_brute_force)
{
    uint64_t random = random_seed();

    compare_with_brute_force(&random, 8, 4); /* mostly equal intervals */
    compare_with_brute_force(&random, 1000, 1000);
    compare_with_brute_force(&random, 5000, 20);
}

TEST(stays_balanced_when_filled_in_order)
{
    struct pp_interval_tree tree = {NULL};

    for (uintptr_t i = 0; i < NODES; i++) {
        nodes[i] = (struct pp_interval){.start = i, .end = i + 1};
        pp_interval_insert(&tree, &nodes[i]);
    }
    assert_int_equal(check_shape(tree.root, NULL), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_brute_force),
                                       cmocka_unit_test(stays_balanced_when_filled_in_order)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

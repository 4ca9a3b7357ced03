/*
 * A treap: a search tree that is also a heap of random priorities, and so of logarithmic depth
 * whatever the order of insertion. A node's priority is a hash of its address.
 */
#include "engine/outbox/stores/memory/tree.h"

#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t priority(const akl_tree_node *node)
{
    uintptr_t address = (uintptr_t)node;
    return XXH3_64bits(&address, sizeof address);
}

static akl_tree_node **toward(const akl_tree *tree, akl_tree_node *from, const akl_tree_node *goal)
{
    return tree->compare(goal, from) < 0 ? &from->left : &from->right;
}

void akl_tree_insert(akl_tree *tree, akl_tree_node *node)
{
    uint64_t rank = priority(node);
    akl_tree_node **place = &tree->root;
    while (*place && priority(*place) > rank)
        place = toward(tree, *place, node);

    /* Split what was there into the node's two subtrees. */
    akl_tree_node **lesser = &node->left, **greater = &node->right;
    for (akl_tree_node *rest = *place; rest;) {
        if (tree->compare(rest, node) < 0) {
            *lesser = rest;
            lesser = &rest->right;
            rest = rest->right;
        } else {
            *greater = rest;
            greater = &rest->left;
            rest = rest->left;
        }
    }
    *lesser = *greater = NULL;
    *place = node;
}

void akl_tree_remove(akl_tree *tree, akl_tree_node *member)
{
    akl_tree_node **place = &tree->root;
    while (*place != member)
        place = toward(tree, *place, member);

    /* Zip its two subtrees together. */
    akl_tree_node *lesser = member->left, *greater = member->right;
    while (lesser && greater) {
        if (priority(lesser) > priority(greater)) {
            *place = lesser;
            place = &lesser->right;
            lesser = lesser->right;
        } else {
            *place = greater;
            place = &greater->left;
            greater = greater->left;
        }
    }
    *place = lesser ? lesser : greater;
}

akl_tree_node *akl_tree_after(const akl_tree *tree, const akl_tree_node *probe)
{
    akl_tree_node *least = NULL;
    for (akl_tree_node *node = tree->root; node;) {
        if (tree->compare(probe, node) < 0) {
            least = node;
            node = node->left;
        } else {
            node = node->right;
        }
    }
    return least;
}

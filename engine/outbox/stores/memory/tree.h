/* An ordered set whose links live in its members, so that no change to it allocates or fails. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_TREE_H
#define ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_TREE_H

typedef struct akl_tree_node {
    struct akl_tree_node *left, *right;
} akl_tree_node;

typedef struct akl_tree {
    akl_tree_node *root;
    /* As strcmp. No two members are equal, and a member's place does not change. */
    int (*compare)(const akl_tree_node *a, const akl_tree_node *b);
} akl_tree;

void akl_tree_insert(akl_tree *tree, akl_tree_node *node);
void akl_tree_remove(akl_tree *tree, akl_tree_node *member);

/** The least member greater than `probe`, which need not be a member; or NULL. */
akl_tree_node *akl_tree_after(const akl_tree *tree, const akl_tree_node *probe);

#endif

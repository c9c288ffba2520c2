"""A tree's arrays under scikit-learn's names."""

import splitwood as sw


def test_children_of_a_binary_tree():
    tree = sw.DecisionTreeRegressor(prune=None).fit([[0], [1], [2]], [0, 10, 11]).tree_
    assert tree.children_left.tolist() == [1, -1, 3, -1, -1]
    assert tree.children_right.tolist() == [2, -1, 4, -1, -1]


def test_children_of_a_multiway_split_are_its_first_and_last():
    tree = sw.ID3Classifier().fit({"x": [*"abc"] * 20}, [0, 1, 2] * 20).tree_
    assert tree.children_left.tolist() == [1, -1, -1, -1]
    assert tree.children_right.tolist() == [3, -1, -1, -1]

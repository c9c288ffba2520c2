"""Tables as the learners take them: schemas, encoding, targets, weights, groups, folds and bins."""

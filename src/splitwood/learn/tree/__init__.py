"""The single-tree methods: CART, ID3, C4.5, CHAID and lookahead."""

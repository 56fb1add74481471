// The compiler opens this last. What it opens afterwards is its own business, not a header.

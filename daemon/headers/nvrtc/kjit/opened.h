// The compiler opens this just after the part of a source that it precompiles.

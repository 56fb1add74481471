#pragma once

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

// Compiling kjit_constant<(EXPRESSION)> evaluates the expression: its value is in the lowered name.
template <long long Value>
__global__ void kjit_constant() {}

__global__ void answer(int* y) { *y = 42; }

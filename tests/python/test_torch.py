from kernels import twice, write_gemv

import kjit


def compiled(torch, function, device, **options):
    """Inductor's kernels for the CPU take long to build, and are not what is tested."""
    torch._dynamo.reset()  # or the other device's trace would count as a first one
    backend = "inductor" if device == "cuda" else "aot_eager"
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def test_outputs_come_from_the_framework(torch, device):
    w, x = torch.rand(3, 5, device=device), torch.rand(5, device=device)
    y = kjit.load(write_gemv())(w=torch.nn.Parameter(w), x=x)
    assert type(y) is torch.Tensor and y.device == x.device
    torch.testing.assert_close(y, w @ x)


def test_a_custom_op_is_traced_once_for_every_size(torch, device):
    gemv = kjit.custom_op(f"test::gemv_{device}", kjit.load(write_gemv()))
    function = compiled(torch, lambda w, x: gemv(w=w + 1, x=x).sin(), device, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for n, k in [(3, 5), (7, 4), (20, 6)]:
            w, x = torch.rand(n, k, device=device), torch.rand(k, device=device)
            torch.testing.assert_close(function(w, x), ((w + 1) @ x).sin())
    torch.library.opcheck(gemv, (w, x))


def test_a_custom_op_changes_a_tensor_in_place(torch, device):
    op = twice(buffers={"x": kjit.inout(["N"])}, args=["x", "x", "i32(MODE)"])
    double = kjit.custom_op(f"test::double_{device}", op)

    def function(x):
        y = x + 1
        double(x=y)
        return y + 1

    assert compiled(torch, function, device)(torch.arange(3.0, device=device)).tolist() == [3, 5, 7]


def test_an_output_size_that_no_input_has_is_traced_again(torch, device):
    op = twice(
        buffers={"x": ["N"], "y": kjit.out(["N // 2"])},
        grid="N // 2",
        reference=lambda x, N: 2 * x[: N // 2],
    )
    half = kjit.custom_op(f"test::half_{device}", op)
    function = compiled(torch, lambda x: half(x=x) + 1, device, dynamic=True)
    for size in (4, 6):
        assert function(torch.ones(size, device=device)).tolist() == [3] * (size // 2)


def test_a_custom_op_takes_any_layout_and_can_have_a_backward(torch, device):
    double = kjit.custom_op(
        f"test::flat_{device}", twice(buffers={"x": "N", "y": kjit.out(like="x")})
    )
    double.register_autograd(lambda _, gradient: 2 * gradient)
    x = torch.randn(4, 3, device=device, requires_grad=True)
    y = compiled(torch, lambda x: double(x=x.T[1:]), device, dynamic=True)(x)
    y.sum().backward()
    assert torch.equal(y, 2 * x.T[1:]) and x.grad.tolist() == [[0, 2, 2]] * 4


def test_this_interpreters_pytorch_gives_its_real_types(torch):
    source = """#include <torch/extension.h>
        #include <THC/THCDeviceTensor.cuh>  // which is long gone
        __global__ void k(at::BFloat16* y, c10::Float8_e4m3fn* x) { *y = float(*x); }"""
    assert (
        "imitation"
        not in kjit.compile(kjit.inline(source), "k", arch="sm_90a", compiler="nvrtc").log
    )


def times(name):
    source = """__global__ void k(float* y, const float* x, float a) {
        y[blockIdx.x] = a * x[blockIdx.x];
      }"""
    op = kjit.autotune(
        source=kjit.inline(source),
        entry="k",
        problem={"a": 0.5},
        buffers={"x": ["N"], "y": kjit.out(like="x")},
        grid="N",
        block=1,
        args=["y", "x", "f32(a)"],
        reference=lambda x, a: a * x,
    )
    return kjit.custom_op(name, op), kjit.compile(kjit.inline(source), "k")


def test_a_changing_scalar_is_compiled_for_only_twice(torch, device):
    operator, kernel = times(f"test::times_{device}")
    launcher = kjit.custom_op(f"test::times_kernel_{device}", kernel)

    def function(x, a):
        y = torch.empty_like(x)
        launcher[len(x), 1](y, operator(x, a), a)
        return y

    function, x = compiled(torch, function, device), torch.ones(2, 2, device=device).view(4)
    assert function(x, 0.5).tolist() == [0.25] * 4 and function(x, 3.0).tolist() == [9] * 4
    with torch._dynamo.config.patch(error_on_recompile=True):
        for a in (0.25, 5.0, 7.0):
            assert function(x, a).tolist() == [a * a] * 4


def test_an_operator_that_skips_the_dispatcher_is_still_seen_by_a_tracer(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    operator, x = times("test::seen")[0], torch.ones(4)
    assert [operator(x).tolist() for _ in range(2)] == [[0.5] * 4] * 2
    assert "test.seen" in make_fx(lambda x: operator(x))(x).code


def test_two_ops_with_one_name_stay_apart(torch):
    first, second = kjit.custom_op("test::same", twice()), times("test::same")[0]
    x = torch.ones(4)
    outputs = compiled(torch, lambda: (first(x), second(x)), "cpu")()
    assert [one[0].item() for one in outputs] == [2, 0.5]

"""Running millions of small steps on a GPU without paying Python for each."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor


class Compiled:
    """`function`, compiled at its first call for tensors of those shapes."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._ready: Callable[..., Tensor] | None = None

    def __call__(self, *arguments: Tensor) -> Tensor:
        if self._ready is None:
            self._ready = self._compile([each.clone() for each in arguments])
        return self._ready(*arguments)

    def _compile(self, examples: list[Tensor]) -> Callable[..., Tensor]:
        from torch.fx.experimental.proxy_tensor import make_fx

        # Tracing first leaves the compiler plain operators, with no `vmap`, `grad` or rule in it.
        graph = make_fx(lambda *tensors: self._function(*tensors))(*examples)
        traced: Callable[..., Tensor] = graph.forward
        try:
            compiled = torch.compile(traced, dynamic=False, fullgraph=True)
            compiled(*examples)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            warnings.warn(f"Training is slower, as PyTorch cannot compile: {reason}", stacklevel=1)
            return traced
        return compiled


class Graphed:
    """`function` as one CUDA graph on a stream of its own, which waits for the stream `after`.

    So a layer starts on its next batch while the layers above it work on earlier ones. Capturing
    runs `function` once on the examples. Synchronise the device before reading what it changes.
    """

    def __init__(
        self, function: Callable[..., Tensor], *examples: Tensor, after: torch.cuda.Stream
    ) -> None:
        self.stream = torch.cuda.Stream(after.device)  # type: ignore[no-untyped-call]
        self._after, self._graph = after, torch.cuda.CUDAGraph()
        self._inputs = [each.clone() for each in examples]
        torch.cuda.synchronize(after.device)
        with torch.cuda.stream(self.stream):
            function(*self._inputs)
            with torch.cuda.graph(self._graph, stream=self.stream):
                self.output = function(*self._inputs)

    def __call__(self, *arguments: Tensor) -> Tensor:
        self.stream.wait_stream(self._after)
        with torch.cuda.stream(self.stream):
            for own, given in zip(self._inputs, arguments, strict=True):
                own.copy_(given)
                given.record_stream(self.stream)
            self._graph.replay()
            return self.output.clone()

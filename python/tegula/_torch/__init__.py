"""The back end of `torch.compile`.

AOTAutograd gives `backend` graphs of ATen ops. `partition` cuts one into regions around the nodes that PyTorch must
run. For each set of input shapes, a `region` has the `interpreter` apply its `lowerings` to stand-ins, and keeps the
traced program.
"""

"""torch.compile with Frit's backend, against eager PyTorch and Inductor."""

"""PyTorch's graphs in Frit: the backend of torch.compile, and the importer of exported programs.

Only this package imports torch, and `import frit` does not import this package.
"""

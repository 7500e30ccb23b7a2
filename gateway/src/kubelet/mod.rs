//! The kubelet API of all virtual nodes.

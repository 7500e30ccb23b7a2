//! The built-in kinds that a config can name, and how kubectl spells them.

#[rustfmt::skip]
const BUILT_IN: &[BuiltIn] = &[
    // Derived from the kinds; see docs/contributing.md. Do not edit.
    kind("ConfigMap", "configmaps", "cm", "").copied(),
    kind("CustomResourceDefinition", "customresourcedefinitions", "crd", "apiextensions.k8s.io").optional(),
    kind("DeviceClass", "deviceclasses", "", "resource.k8s.io").optional(),
    kind("EndpointSlice", "endpointslices", "", "discovery.k8s.io").optional().copied(),
    kind("Endpoints", "endpoints", "ep", "").optional().copied(),
    kind("Ingress", "ingresses", "ing", "networking.k8s.io").optional().copied(),
    kind("IngressClass", "ingressclasses", "", "networking.k8s.io").optional(),
    kind("Namespace", "namespaces", "ns", "").copied(),
    kind("NetworkPolicy", "networkpolicies", "netpol", "networking.k8s.io").optional().copied(),
    kind("Node", "nodes", "no", ""),
    kind("PersistentVolume", "persistentvolumes", "pv", ""),
    kind("PersistentVolumeClaim", "persistentvolumeclaims", "pvc", "").optional().copied(),
    kind("Pod", "pods", "po", "").copied(),
    kind("PodDisruptionBudget", "poddisruptionbudgets", "pdb", "policy").optional().copied(),
    kind("PriorityClass", "priorityclasses", "pc", "scheduling.k8s.io").optional(),
    kind("ResourceClaim", "resourceclaims", "", "resource.k8s.io").optional().copied(),
    kind("RuntimeClass", "runtimeclasses", "", "node.k8s.io").optional(),
    kind("Secret", "secrets", "", "").copied(),
    kind("Service", "services", "svc", "").optional().copied(),
    kind("ServiceAccount", "serviceaccounts", "sa", "").copied(),
    kind("StorageClass", "storageclasses", "sc", "storage.k8s.io").optional(),
    // End of what is derived.
    kind("Event", "events", "ev", "").optional(),
];

#[derive(Clone, Copy)]
pub(crate) struct BuiltIn {
    pub kind: &'static str,
    plural: &'static str,
    short_name: &'static str,
    group: &'static str,
    /// `kinds.disabled` may name it. No pod runs without the others, and volumes go with their
    /// claims.
    pub is_optional: bool,
    /// The tenant's objects are copied down, so `patches` may name it.
    pub is_copied: bool,
}

const fn kind(
    kind: &'static str,
    plural: &'static str,
    short_name: &'static str,
    group: &'static str,
) -> BuiltIn {
    BuiltIn { kind, plural, short_name, group, is_optional: false, is_copied: false }
}

impl BuiltIn {
    const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn copied(self) -> Self {
        Self { is_copied: true, ..self }
    }

    pub(crate) fn named(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let (name, rest) = text.split_once('.').unwrap_or((&text, ""));
        let without_version = rest.strip_prefix("v1").map(|rest| rest.trim_start_matches('.'));
        let is_meant = |known: &Self| {
            let is_in_group = known.group.starts_with(rest) || without_version == Some(known.group);
            let spellings = [&*known.kind.to_lowercase(), known.plural, known.short_name];
            !name.is_empty() && is_in_group && spellings.contains(&name)
        };
        BUILT_IN.iter().copied().find(is_meant)
    }
}

/// The built-in kind that `text` names, in any way that kubectl accepts.
pub fn built_in_kind(text: &str) -> Option<&'static str> {
    BuiltIn::named(text).map(|known| known.kind)
}

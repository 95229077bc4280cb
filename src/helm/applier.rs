//! The programs that apply a chart's objects.

/// Who applies the input. All but Helm are known from their source, and from replays of their writes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Applier {
    #[default]
    Helm,
    /// helm-controller: Helm under another field manager, which forces conflicts.
    Flux,
    ArgoCd,
    /// Flux's kustomize-controller.
    Kustomization,
    Kubectl,
}

impl Applier {
    /// The field manager under which it applies server-side. Helm's does not follow its binary's name.
    pub const fn manager(self) -> &'static str {
        match self {
            Self::Helm => "helm",
            Self::Flux => "helm-controller",
            Self::ArgoCd => "argocd-controller",
            Self::Kustomization => "kustomize-controller",
            Self::Kubectl => "kubectl",
        }
    }

    /// The applier that writes under this field manager.
    pub fn of_manager(name: &str) -> Option<Self> {
        match name {
            "argocd-application-controller" => Some(Self::ArgoCd),
            "kubectl-client-side-apply" => Some(Self::Kubectl),
            _ => [
                Self::Helm,
                Self::Flux,
                Self::ArgoCd,
                Self::Kustomization,
                Self::Kubectl,
            ]
            .into_iter()
            .find(|it| it.manager() == name),
        }
    }

    /// Whether it runs Helm's own code, and so keeps records and marks its objects.
    pub fn is_helm(self) -> bool {
        matches!(self, Self::Helm | Self::Flux)
    }
}

//! Finds the version and the plural under which a server has a resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};

use crate::{Client, Error, Resource, Served, client::Call, resource::escape};

impl Client {
    /// Has `resource` use the newest version that this server has of it.
    pub async fn discover(&self, resource: &Resource) -> Result<(), Error> {
        let served = self.search(&resource.group, |listed| listed.kind == resource.kind).await?;
        resource.set_served(served);
        Ok(())
    }

    /// The resource that kubectl would take `word` for: its kind, its plural or a short name.
    #[doc(hidden)]
    pub async fn find_resource(&self, group: &str, word: &str) -> Result<Resource, Error> {
        let is_meant = |listed: &APIResource| {
            let names = listed.short_names.iter().flatten().chain([&listed.kind, &listed.name]);
            names.into_iter().any(|name| name.eq_ignore_ascii_case(word))
        };
        let served = self.search(group, is_meant).await?;
        Resource::named(group, &served.version, &served.plural)
    }

    async fn search(
        &self,
        group: &str,
        is_meant: impl Fn(&APIResource) -> bool,
    ) -> Result<Served, Error> {
        let path = format!("/apis/{}", escape(group));
        let group: APIGroup = serde_json::from_slice(&self.call(&Call::get(path.clone())).await?)
            .map_err(Error::Decode)?;
        for version in group.versions.into_iter().map(|listed| listed.version) {
            let reply = self.call(&Call::get(format!("{path}/{}", escape(&version)))).await?;
            let all =
                serde_json::from_slice::<APIResourceList>(&reply).map_err(Error::Decode)?.resources;
            if let Some(found) =
                all.iter().find(|listed| is_meant(listed) && !listed.name.contains('/'))
            {
                let has_status =
                    all.iter().any(|listed| listed.name == format!("{}/status", found.name));
                return Ok(Served {
                    version,
                    plural: found.name.clone(),
                    short_names: found.short_names.clone().unwrap_or_default(),
                    has_status,
                });
            }
        }
        Err(Error::NotServed)
    }
}

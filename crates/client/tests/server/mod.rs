/// A real server with `rules.yaml`, on a socket of its own. It ends when dropped.
pub struct Weir {
    pub url: String,
    process: std::process::Child,
    _folder: tempfile::TempDir,
}

impl Weir {
    pub async fn start() -> Self {
        let package = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        // Examples in the docs are run from a temporary folder, so their own path does not help.
        let target = option_env!("CARGO_TARGET_DIR").unwrap_or("target");
        let built = std::path::Path::new(target).join("debug/weir");
        let binary = std::env::var_os("WEIR_BINARY").map_or(built, Into::into);

        let folder = tempfile::tempdir().unwrap();
        let url = format!("unix:{}", folder.path().join("weir.sock").display());
        let process = std::process::Command::new(package.join("../..").join(binary))
            .args(["serve", "--listen", &url, "--rules"])
            .arg(package.join("tests/server/rules.yaml"))
            .env_clear()
            .env("WEIR_LOG", "warn")
            .spawn()
            .expect("build weir first, or set WEIR_BINARY");
        let mut weir = Self { url, process, _folder: folder };

        let client = weir_client::Client::new(&weir.url).unwrap();
        while !client.ready().await.unwrap_or(false) {
            assert_eq!(weir.process.try_wait().unwrap(), None, "weir has ended");
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        weir
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

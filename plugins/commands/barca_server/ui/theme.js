// A classic script, so that it runs before the first paint and a dark page never flashes white.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem("barca.theme") ?? (system.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", apply);
  addEventListener("themetoggle", () => {
    const dark = document.documentElement.dataset.theme !== "dark";
    if (dark === system.matches) localStorage.removeItem("barca.theme");
    else localStorage.setItem("barca.theme", dark ? "dark" : "light");
    apply();
  });
  apply();
}

// What every page does when a background request goes wrong. A stale figure must not pass for a current one.

const offline = document.getElementById("offline");

document.addEventListener("htmx:beforeSwap", (event) => {
  // A redirect means that the sign-in has expired: show that page whole, not inside this one.
  const { xhr, requestConfig } = event.detail;
  if (new URL(xhr.responseURL).pathname !== new URL(requestConfig.path, location.href).pathname) {
    event.detail.shouldSwap = false;
    location.reload();
  }
});
document.addEventListener("htmx:afterSwap", () => (offline.hidden = true));
for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, () => (offline.hidden = false));
}

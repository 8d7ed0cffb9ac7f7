// The game also works without this file.

const RETRY_MS = 2000, PATIENCE_MS = 90000;
const find = (selector, page = document) => page.querySelector(selector);

// A picture's number key presses its button. A key that is held presses nothing on the next page.
document.addEventListener("keydown", (event) => {
  if (event.repeat && (event.key === "Enter" || event.target.matches("button") && event.key === " ")) event.preventDefault();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !/^[1-9]$/.test(event.key)) return;
  find(`button[aria-keyshortcuts="${event.key}"]`)?.click();
});

// What is typed outlasts a reload. A browser may refuse to store it.
function draft(use) {
  try {
    return use(sessionStorage, location.pathname);
  } catch {
    return null;
  }
}
if (find("#message")) find("#message").value ||= draft((store, key) => store.getItem(key)) ?? "";
document.addEventListener("input", ({ target }) => target.id === "message" && draft((store, key) => store.setItem(key, target.value)));

// While a page waits, it says why, and takes no other answer.
const isWaiting = () => find("main").ariaBusy === "true";
function showWaiting(reason) {
  find("main").ariaBusy = String(reason !== null);
  find("#status").textContent = reason ?? "";
  if (find("#message")) find("#message").readOnly = reason !== null;
}

// A form is sent until the server takes it or refuses it. Only then is the page left, so a proxy's error never shows.
async function send(form, button) {
  const fields = new URLSearchParams(new FormData(form)), address = new URL(form.action);
  if (button?.name) fields.set(button.name, button.value);
  fields.delete("without_script");
  const request = form.method === "post" ? { method: "POST", body: fields } : {};
  if (!request.body) address.search = fields;
  for (;;) {
    let reason = "The server does not answer.";
    try {
      const reply = await fetch(address, { ...request, redirect: "manual", signal: AbortSignal.timeout?.(PATIENCE_MS) });
      if (reply.ok || reply.type === "opaqueredirect") return location.assign(address);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (reply.status < 500 && find("#status", page)) {
        document.body.replaceWith(page.body);
        return find("[autofocus]")?.focus();
      }
      reason = find("[role=alert]", page)?.textContent ?? reason;
    } catch {}
    showWaiting(`${reason === find("[role=alert]")?.textContent ? "" : reason} Please stay: this page keeps trying.`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  // live.css times the moment in which new feedback cannot be left, whatever pressed its button.
  if (isWaiting() || find("main.feedback")?.getAnimations().length) return;
  showWaiting(find(".trial") ? "Waiting for the model…" : "One moment…");
  event.submitter?.classList.add("pressed");
  send(event.target, event.submitter);
});
addEventListener("pageshow", (event) => event.persisted && showWaiting(null));

if (find("form.waits")) send(find("form.waits"));

// A picture that was asked for while the server was away is asked for again.
setInterval(() => [...document.images].forEach((image) => image.complete && !image.naturalWidth && (image.src = image.src)), RETRY_MS);

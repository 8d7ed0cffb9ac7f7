// The game also works without this file.

// A picture's number key presses its button.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would skip the feedback
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !/^[1-9]$/.test(event.key)) return;
  document.querySelector(`button[aria-keyshortcuts="${event.key}"]`)?.click();
});

// What is typed outlasts a reload. A browser may refuse to store it.
const box = document.getElementById("message");
const draft = (use) => {
  try {
    return use(sessionStorage, `${location.pathname} ${document.querySelector(".target img")?.src}`);
  } catch {
    return null;
  }
};
if (box) {
  box.value ||= draft((store, key) => store.getItem(key)) ?? "";
  box.addEventListener("input", () => draft((store, key) => store.setItem(key, box.value)));
}

// An answer is sent without leaving the page, so that the page is still there if that fails.
async function answer(form, button) {
  let refusal = "That could not be sent. Please check your connection, and try again.";
  try {
    const body = new URLSearchParams(new FormData(form));
    if (button?.name) body.set(button.name, button.value);
    const reply = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (reply.type === "opaqueredirect") {
      draft((store, key) => store.removeItem(key));
      return location.replace(form.action);
    }
    if (!box && reply.status === 422) return location.replace(form.action); // the model now says something else
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    refusal = page.querySelector("[role=alert]")?.textContent || refusal;
  } catch {}
  Object.assign(document.getElementById("hint"), { className: "refusal", textContent: refusal });
  sentAt = -Infinity;
  box?.focus();
}

// A second click on Start would open a second game before the first one's cookie arrives.
let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  const again = performance.now() - sentAt < 5000;
  if (again || event.target.id === "answer") event.preventDefault();
  if (again) return;
  sentAt = performance.now();
  if (event.target.id === "answer") answer(event.target, event.submitter);
});
addEventListener("pageshow", (event) => event.persisted && (sentAt = -Infinity));

// A picture's number key presses its button. The game also works without this file.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key would skip the feedback
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !/^[1-9]$/.test(event.key)) return;
  document.querySelector(`button[aria-keyshortcuts="${event.key}"]`)?.click();
});

// A second click on Start would open a second game before the first one's cookie arrives.
let sent = false;
document.addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = true;
  setTimeout(() => (sent = false), 2000);
});

// Every page works without this file. It keeps a page up to date, filters as
// you type, and asks for confirmation in place. The server writes all markup.

const $ = (selector, root = document) => root.querySelector(selector);
const parse = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;

async function load(url, signal) {
  const response = await fetch(url, { signal, redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  return parse(await response.text());
}

// What the reader has opened or closed, by id. It outlasts a row that a filter hides for a while.
const toggled = new Map();
document.addEventListener("click", ({ target }) => {
  const details = target.closest("summary")?.parentElement;
  if (details?.id) toggled.set(details.id, !details.open);
});

// patch makes a node like a fresh one. It touches only what differs, so that
// the focus, a selection, a click under way and what is unfolded all last.
// A child with an id is matched by that, so a new row disturbs no other.
function patch(old, fresh) {
  if (old.matches?.("details[data-keep], .listing details")) fresh.open = old.open;
  if (!old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map((child) => child.id));
  const named = new Map();
  for (const child of [...old.childNodes]) {
    if (child.id && wanted.has(child.id)) named.set(child.id, child);
    else if (child.id) child.remove();
  }
  let next = old.firstChild;
  const skip = () => (next = next.nextSibling);
  const drop = () => {
    const extra = next;
    skip();
    extra.remove();
  };
  for (const child of children) {
    const twin = child.id ? named.get(child.id) : next && !next.id && next;
    while (twin && next !== twin && !next.id) drop();
    if (twin === next && twin) skip();
    else old.insertBefore(twin || child, next);
    if (twin) patch(twin, child);
  }
  while (next) drop();
}

// swap also gives the focus back to a link that had to be replaced or moved.
function swap(part) {
  for (const details of part.querySelectorAll("details[id]")) details.open = toggled.get(details.id) ?? details.open;
  const focused = document.activeElement;
  const [id, href] = [focused.closest("[id]")?.id, focused.getAttribute("href")];
  patch(document.getElementById(part.id), part);
  const place = document.activeElement === focused ? null : document.getElementById(id);
  if (place) (href && $(`[href="${CSS.escape(href)}"]`, place) || place).focus({ preventScroll: true });
}

function stale(is) {
  $("#stale").hidden = !is;
  const title = $("#tab-title")?.textContent;
  if (title) document.title = is ? title.replace(/^[^·]*/, "Not updating ") : title;
}

let streaming = false;

// A job's stream begins with all that the page shows, so it can stop while the
// tab is hidden (a browser has few connections) and go on at any server.
function follow(path) {
  const longestSilence = 15000; // three of the server's heartbeats
  let stream, timer, broken;
  const after = (delay, act) => {
    clearTimeout(timer);
    timer = setTimeout(act, delay);
  };
  const stalled = () => {
    stale((broken = true));
    connect();
  };
  const on = (name, handle) => stream.addEventListener(name, ({ data }) => {
    const end = () => $("#log").getBoundingClientRect().bottom;
    const atEnd = end() < innerHeight + 8 && (scrollY > 0 || name === "lines");
    after(longestSilence, stalled);
    handle(data && parse(JSON.parse(data)));
    stale((broken = false));
    if (atEnd && end() > innerHeight) scrollBy(0, end() - innerHeight + 24);
  });
  const connect = () => {
    clearTimeout(timer);
    stream?.close();
    streaming = !document.hidden;
    if (!streaming) return;
    stream = new EventSource(path + location.search);
    after(longestSilence, stalled);
    on("part", (part) => swap(part.firstElementChild));
    on("lines", (lines) => {
      $("#unended")?.remove();
      $("#log").append(lines);
    });
    on("heartbeat", () => {});
    on("end", () => {
      clearTimeout(timer);
      stream.close();
      streaming = false;
      document.removeEventListener("visibilitychange", connect);
    });
    stream.onerror = () => { // by itself, a browser gives up at a proxy's 502
      stream.close();
      stale(broken); // one break is ordinary
      broken = true;
      after(2000, connect);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

// With no stream, a page asks for its job's state alone: a hidden tab's title
// shows it, and a plan may be applied or replaced long after it was made.
function watchState(path) {
  const ask = async () => {
    if (streaming || $("[data-settled]")) return;
    const state = await load(path, AbortSignal.timeout(15000)).catch(() => null);
    if (streaming) return;
    [...state?.children ?? []].filter((part) => document.getElementById(part.id)).forEach(swap);
    stale(!state);
  };
  const repeat = () => setTimeout(() => ask().then(repeat), 10000);
  document.addEventListener("visibilitychange", ask);
  repeat();
}

async function refresh() {
  const url = location.href;
  if (!document.hidden) {
    const page = await load(url, AbortSignal.timeout(15000)).catch(() => null);
    stale(!page);
    if (url === location.href) page?.querySelectorAll("[data-refresh]").forEach(swap);
  }
  setTimeout(refresh, 5000);
}

let filtering;
document.addEventListener("input", async ({ target: { form } }) => {
  if (!form?.dataset.filters) return;
  filtering?.abort();
  const { signal } = (filtering = new AbortController());
  const url = new URL(form.getAttribute("action"), location);
  url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  await new Promise((resolve) => setTimeout(resolve, 150));
  await load(url, signal).then((page) => {
    for (const id of form.dataset.filters.split(" ")) swap(page.getElementById(id));
    history.replaceState(null, "", url);
  }, () => signal.aborted || location.assign(url)); // to sign in again, or read why not
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-confirm], dialog a[data-back]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const dialog = $("dialog");
  if (dialog.open) return dialog.close();
  try {
    dialog.replaceChildren($(".panel", await load(link.href)));
    dialog.showModal();
  } catch {
    location = link.href; // that page says what is wrong
  }
});

// A second click would ask for what the first has done.
document.addEventListener("submit", (event) => {
  if (!event.target.matches(".panel")) return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => $("[aria-busy]")?.removeAttribute("aria-busy"));

// A browser leaves a box where it is if any of it shows.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".node:focus-visible")) target.scrollIntoView({ block: "nearest", inline: "center" });
});

document.addEventListener("keydown", (event) => {
  const field = $("input[aria-keyshortcuts='/']");
  if (event.key !== "/" || !field || event.target.matches("input, select")) return;
  event.preventDefault();
  field.focus();
});

const job = $(".job")?.dataset;
if (job?.events) follow(job.events);
if (job) watchState(job.state);
if ($("[data-refresh]")) setTimeout(refresh, 5000);

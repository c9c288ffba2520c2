
// Asks the server. Each request names the version of the tree that it is about, so a stale one changes nothing.
const token = new URLSearchParams(location.search).get("token");
let tree = { version: null };

async function ask(action, request = {}) {
  const headers = { "Content-Type": "application/json", "X-Splitwood-Token": token };
  const body = JSON.stringify({ ...request, version: tree.version });
  const response = await fetch(`/api/${action}`, { method: "POST", headers, body }).catch(() => {
    throw new Error("The editor has stopped. Its terminal says where your edits are.");
  });
  const answer = await response.json();
  if (response.ok) return answer;
  // A question may be overtaken by this page's own edit, which has already brought the newer tree.
  if (answer.tree && answer.tree.version !== tree.version && !isChanging) {
    showTree(answer.tree);
    say(answer.error, true);
  }
  throw Object.assign(new Error(answer.error), { tree: answer.tree });
}

function say(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, className: isError ? "error" : "" });
}

// Returns a function that asks one question at a time, and shows only the answer to the latest.
function latestOnly(action) {
  let waiting = null, isAsking = false;
  return async (request, show, showError = (text) => say(text, true)) => {
    waiting = { request, show, showError, version: tree.version };
    if (isAsking) return;
    for (isAsking = true; waiting; ) {
      const asked = waiting, isLatest = () => !waiting && asked.version === tree.version;
      waiting = null;
      if (asked.version !== tree.version) break;
      await ask(action, asked.request).then(
        (answer) => isLatest() && asked.show(answer),
        (error) => isLatest() && !error.tree && asked.showError(error.message),
      );
    }
    isAsking = false;
  };
}

// The server keeps the barred columns, so that they hold in every tab. A change waits until it has them.
let barring = Promise.resolve();

function bar(feature, isBarred) {
  const send = () => ask("bar", { feature, isBarred }).then(({ barred }) => (tree.barred = barred), (error) => say(error.message, true));
  return (barring = barring.then(send));
}

// Sends an edit, an undo, a redo or a save. Another is ignored meanwhile, since it would be about the old tree.
let isChanging = false;

async function change(action, request) {
  if (isChanging) return;
  document.body.classList.toggle("busy", (isChanging = true));
  try {
    await barring;
    const answer = await ask(action, request);
    showTree(answer);
    say(answer.message);
  } catch (error) {
    if (error.tree) showTree(error.tree);
    say(error.message, true);
  }
  document.body.classList.toggle("busy", (isChanging = false));
}

// What the page holds, and what the reader has chosen of it.

const packed = Uint8Array.from(atob(document.getElementById("data").textContent), (each) => each.charCodeAt(0));
const unpacked = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
const { figures, markdown, plotly } = await new Response(unpacked).json();
// The page's policy knows this script by its hash.
document.head.append(Object.assign(document.createElement("script"), { text: plotly }));

// The tab keeps the choices. A report that was written again starts afresh.
const stateKey = `rtcbench ${location.pathname} ${document.body.dataset.digest}`;
const state = { metric: null, filters: {}, figures: {} };

try {
  Object.assign(state, JSON.parse(sessionStorage.getItem(stateKey)));
  addEventListener("pagehide", () => sessionStorage.setItem(stateKey, JSON.stringify(state)));
} catch {
  // A sandboxed page has no storage, and works without it.
}

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

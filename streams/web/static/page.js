// What the dashboard's parts share. Whatever the server sends goes into the page as text.

const PATIENCE_SECONDS = 4;

export const $ = (selector) => document.querySelector(selector);
export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const counted = (count, what) => `${whole(count)} ${what}${count === 1 ? "" : "s"}`;

function filled(made, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

export const element = (name, attributes, ...children) =>
  filled(document.createElement(name), attributes, children);
export const shape = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

// Changes only what differs, so that a refresh spoils no selection, focus or click.
export function update(parent, children) {
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((given, index) => {
    const child = typeof given === "string" ? new Text(given) : given;
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.nodeName !== child.nodeName || old.nodeValue !== child.nodeValue) old.replaceWith(child);
    else if (old.attributes) {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      update(old, [...child.childNodes]);
    }
  });
}

// With a body it posts. A frozen service takes the connection, so only a time limit tells.
export async function ask(path, body, seconds = PATIENCE_SECONDS) {
  let response, answer;
  try {
    // The page's own address may hold the token, which fetch refuses.
    response = await fetch(new URL(path, location.origin + location.pathname), {
      signal: AbortSignal.timeout(seconds * 1000),
      ...body && { method: "POST", body: JSON.stringify(body) },
    });
    answer = await response.json();
  } catch {
    throw new Error("the service does not answer");
  }
  if (!response.ok && answer.error) throw new Error(answer.error);
  return answer;
}

// The page is built from elements and text nodes and never from markup, so names and errors stay text.

const SVG_TAGS = new Set(["svg", "path", "line"]);

// h("a.card.bad", {href}, children...). Attributes and children that are null or false are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...rest.flat(Infinity).filter(isPresent));
  return element;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

// Messages put commands between backticks.
export function withCode(message) {
  const parts = message.split(/`(fanlog [^`]*)`/).map(breakable);
  return parts.map((part, index) => (index % 2 === 1 ? h("code", part) : part));
}

// A browser breaks a line after a hyphen by itself. This lets it break a long name after an underscore or a dot too.
export function breakable(text) {
  return text.split(/(?<=[\w.-]{10}[_.])(?=\w)/).map((part, index) => [index > 0 && h("wbr"), part]);
}

// Changes only what differs, so that focus, selection and scrolling outlast a refresh.
export function show(container, children) {
  const focused = document.activeElement?.id;
  patchChildren(container, h("div", children));
  if (focused && document.activeElement?.id !== focused) {
    (document.getElementById(focused) ?? container).focus({ preventScroll: true });
  }
}

function patchChildren(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
  children.forEach((child, index) => {
    if (index < shown.childNodes.length) patch(shown.childNodes[index], child);
    else shown.append(child);
  });
}

function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName) {
    shown.replaceWith(wanted);
  } else if (shown.nodeType === Node.TEXT_NODE) {
    shown.data = wanted.data;
  } else {
    for (const name of shown.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    patchChildren(shown, wanted);
  }
}

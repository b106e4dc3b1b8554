// Builds elements. Text is inserted only as text nodes and attribute values, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {(event: any) => void} Listener */
/** @typedef {Record<string, string | number | boolean | undefined | Listener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function applyAttributesAndChildren(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") element.addEventListener(name.slice(2), value);
        else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
    }
    for (const child of children.flat()) if (child) element.append(child);
    return element;
}

/**
 * An attribute named "on..." is a listener. Children that are false or absent are skipped.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
    return applyAttributesAndChildren(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...(Child | Child[])} children */
export function svg(tag, attributes, ...children) {
    return applyAttributesAndChildren(
        document.createElementNS("http://www.w3.org/2000/svg", tag),
        attributes,
        children,
    );
}

/** @param {Element} element @param {...(Child | Child[])} children */
export function replaceContent(element, ...children) {
    element.replaceChildren();
    applyAttributesAndChildren(element, {}, children);
}

/**
 * Calls `rebuild`, then restores keyboard focus to the control with the same data-key.
 * @param {Element} element
 * @param {() => void} rebuild
 */
export function preserveFocus(element, rebuild) {
    const focused = document.activeElement;
    const key = element.contains(focused) && focused?.getAttribute("data-key");
    rebuild();
    const successor = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/** @param {string} text @param {() => void} action @param {Attributes} [attributes] */
export function buildButton(text, action, attributes = {}) {
    return html(
        "button",
        { class: "tool", "data-key": text, onclick: action, ...attributes },
        text,
    );
}

/**
 * Mutually exclusive toggle buttons. Returns false for fewer than two options.
 * @param {string} label
 * @param {[string, string][]} options values and their texts
 * @param {string} selected
 * @param {(value: string) => void} onSelect
 */
export function buildToggleGroup(label, options, selected, onSelect) {
    const buttons = options.map(([value, text]) =>
        buildButton(text, () => onSelect(value), {
            "aria-pressed": String(value === selected),
            "data-key": `${label} ${value}`,
        }),
    );
    const attributes = { class: "choice", role: "group", "aria-label": label };
    return options.length > 1 && html("span", attributes, buttons);
}

/**
 * Like buildToggleGroup(), for many or long options.
 * @param {string} label
 * @param {[string, string][]} options
 * @param {string} selected
 * @param {(value: string) => void} onSelect
 */
export function buildSelect(label, options, selected, onSelect) {
    const items = options.map(([value, text]) =>
        html("option", { value, selected: value === selected }, text),
    );
    const select = html("select", { "data-key": label, "aria-label": label }, items);
    select.onchange = () => onSelect(select.value);
    return options.length > 1 && html("label", { class: "menu" }, label, select);
}

/** @param {string} label @param {string} value @param {(text: string) => void} search */
export function buildSearchBox(label, value, search) {
    const attributes = { type: "search", placeholder: label, "aria-label": label, value };
    const input = html("input", { ...attributes, "data-key": label });
    input.oninput = () => search(input.value);
    return input;
}

/**
 * A heading with its controls.
 * @param {(Child | Child[])} title
 * @param {...Child} tools
 */
export function buildTitleBar(title, ...tools) {
    return html(
        "div",
        { class: "bar" },
        html("h4", {}, title),
        html("div", { class: "tools" }, tools),
    );
}

/** @param {string} name a result or a node's verdict */
export function buildStatusBadge(name) {
    return html("span", { class: `status ${name}` }, name);
}

/**
 * The computed value of a CSS variable, for drawing on a canvas.
 * @param {string} name
 */
export function getCssVariable(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}

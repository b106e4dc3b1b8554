// View state is stored in the URL fragment, so that a view can be linked:
// "#anchor&g0.placement=in_place".

let settings = new URLSearchParams();

/**
 * Merges the settings in `hash` into the view state, and returns its anchor.
 * @param {string} hash
 */
export function mergeFragment(hash) {
    let anchor = "";
    for (const [key, value] of new URLSearchParams(hash.slice(1))) {
        if (value) settings.set(key, value);
        else anchor = key;
    }
    return anchor;
}

/** Replaces the view state with that of `location.hash`, and returns its anchor. */
export function loadFragment() {
    settings = new URLSearchParams();
    return mergeFragment(location.hash);
}

/** @param {string} anchor */
export function buildFragment(anchor) {
    return `#${[anchor, settings.toString()].filter(Boolean).join("&")}`;
}

/** @param {string} key */
export function getSetting(key) {
    return settings.get(key);
}

/**
 * A key starts with the id of its section, which becomes the anchor.
 * @param {string} key
 * @param {string | null} value null restores the default
 */
export function setSetting(key, value) {
    if (value) settings.set(key, value);
    else settings.delete(key);
    history.replaceState(null, "", buildFragment(key.includes(".") ? key.split(".")[0] : ""));
}

/**
 * The URL of a test's log, or of its row when it has none.
 * @param {number} index
 */
export function getLogUrl(index) {
    const link = document.getElementById(`test-${index}`)?.querySelector("tr:first-child a");
    return link?.getAttribute("href") ?? `#test-${index}`;
}

/* exported findNames, searchHint */

/**
 * Which names a search finds: as a regular expression, or as plain text such as "operator[]".
 * Case matters only if the search has a capital.
 * @param {string[]} names
 * @param {string} search
 */
function findNames(names, search) {
  const ignoresCase = search === search.toLowerCase();
  const found = names.map((name) => (ignoresCase ? name.toLowerCase() : name).includes(search));
  if (found.includes(true) && /[[(]/.test(search)) return found;
  try {
    const pattern = new RegExp(search, ignoresCase ? "i" : "");
    return names.map((name, index) => found[index] || pattern.test(name));
  } catch {
    return found;
  }
}

/**
 * Empty unless the search is no regular expression, and finds nothing as text either.
 * @param {string} search
 * @param {ArrayLike<boolean | number>} found
 */
function searchHint(search, found) {
  try {
    new RegExp(search);
    return "";
  } catch (error) {
    const reason = `${error}`.replace(/.*: /s, "").toLowerCase();
    const hint = `Not a regular expression (${reason}), and no name has that text.`;
    return Array.from(found).some(Boolean) ? "" : hint;
  }
}

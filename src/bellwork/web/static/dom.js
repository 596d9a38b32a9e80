// Build and bind elements. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Call `changed(name, value, control)` as the user works the named controls under `root`. */
export function bind(root, names, changed) {
  const listen = (event) => {
    const control = event.target;
    // A slider acts as it moves; a number waits until it is typed in full.
    if (!names.includes(control.name) || (event.type === "input") !== (control.type === "range")) return;
    if (control.reportValidity()) changed(control.name, valueOf(control), control);
  };
  root.addEventListener("input", listen);
  root.addEventListener("change", listen);
}

function valueOf({ type, checked, value }) {
  if (type === "checkbox") return checked;
  if (value === "") return null;
  return type === "radio" || Number.isNaN(Number(value)) ? value : Number(value);
}

/** Make the controls with these names show these values. */
export function reflect(values, names) {
  for (const name of names) {
    for (const control of document.getElementsByName(name)) {
      if (control.type === "checkbox") control.checked = Boolean(values[name]);
      else if (control.type === "radio") control.checked = control.value === values[name];
      else control.value = values[name] ?? "";
    }
  }
}

// Talk to the server.

const PATIENCE_MS = 400;

export async function ask(path, body, signal) {
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  } catch {
    throw new Error("The server does not answer. Run bellwork serve again; the drawing is safe in this page.");
  }
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The server failed with status ${response.status}. Its terminal says why.`);
}

/**
 * A function that asks the newest question it was given, one at a time. A question still open when
 * a newer one has waited PATIENCE_MS is dropped, so answers come in order and a slow one blocks none.
 * `settled(answer, error, isNewest)` hears of the rest.
 */
export function newestOnly(settled) {
  let waiting = null;
  let open = null;
  let timer = null;

  async function send() {
    clearTimeout(timer);
    open?.abort();
    const [question, mine] = [waiting, new AbortController()];
    [waiting, open, timer] = [null, mine, null];
    const outcome = await ask(...question, mine.signal).then((answer) => [answer, null], (error) => [null, error]);
    if (open !== mine) return;
    open = null;
    const isNewest = waiting === null;
    if (!isNewest) send();
    settled(...outcome, isNewest);
  }

  return (...question) => {
    waiting = question;
    if (open) timer ??= setTimeout(send, PATIENCE_MS);
    else send();
  };
}

export function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

/** Listening to abort signals. */

const abortHandlers = new WeakMap<AbortSignal, Set<() => void>>();

/** Many transfers can share a signal, and Node warns of more than ten listeners on one. */
export function onAbort(signal: AbortSignal, handler: () => void): () => void {
  const handlers = abortHandlers.get(signal) ?? new Set();
  if (!abortHandlers.has(signal)) {
    abortHandlers.set(signal, handlers);
    signal.addEventListener("abort", () => {
      for (const each of handlers) each();
    });
  }
  handlers.add(handler);
  return () => handlers.delete(handler);
}

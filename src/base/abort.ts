/** Listening to abort signals. */

/** The one listener that we put on a signal. */
class Handlers extends Set<() => void> {
  readonly callAll = (): void => {
    for (const handler of this) handler();
  };
}

const abortHandlers = new WeakMap<AbortSignal, Handlers>();

/** Many transfers can share a signal, and Node warns of more than ten listeners on one. */
export function onAbort(signal: AbortSignal, handler: () => void): () => void {
  const handlers = abortHandlers.get(signal) ?? new Handlers();
  if (handlers.size === 0) signal.addEventListener("abort", handlers.callAll);
  abortHandlers.set(signal, handlers.add(handler));
  return () => {
    handlers.delete(handler);
    // A signal from `AbortSignal.any` or `timeout` is not collected while it has a listener.
    if (handlers.size === 0) signal.removeEventListener("abort", handlers.callAll);
  };
}

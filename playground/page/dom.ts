/** Small aids for the page. Text from a file only ever becomes a text node. */

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows a line of news, or an error. */
export function tell(status: HTMLElement, news: string | Error): void {
  status.textContent = news instanceof Error ? news.message : news;
  status.classList.toggle('error', news instanceof Error);
}

/** A function that asks for `work`. Any number of requests made while it runs cause one more run. */
export function coalesced(work: () => Promise<void>): () => Promise<void> {
  let [wanted, running] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}

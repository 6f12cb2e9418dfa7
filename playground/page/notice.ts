/** The dialog that says why a file was not opened, or asks how to read it. It is in view wherever the page is scrolled. */
import type { Choice, Notice } from '../workers/files.js';
import { byId, element } from './dom.js';

const dialog = byId<HTMLDialogElement>('notice');

byId('notice-close').onclick = closeNotice;

export function closeNotice(): void {
  dialog.close();
}

export function showNotice({ title, text, preview, choices }: Notice, onChoose: (choice: Choice) => void): void {
  const line = (tag: 'th' | 'td', cells: string[]): HTMLElement =>
    element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
  const { header, rows = [] } = preview ?? {};
  byId('notice-title').textContent = title;
  byId('notice-text').textContent = text;
  byId('preview').replaceChildren(...(header ? [line('th', header)] : []), ...rows.map((row) => line('td', row)));
  byId('choices').replaceChildren(
    ...choices.map((choice) => element('button', { type: 'button', onclick: () => onChoose(choice) }, choice.label)),
  );
  byId('formats').hidden = choices.length > 0;
  byId('notice-close').textContent = choices.length > 0 ? 'Cancel' : 'Close';
  dialog.showModal();
}

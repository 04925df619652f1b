/** A string always becomes a text node. The page parses no string as HTML. */
export type Child = Node | string | false | null | undefined
type Attributes = Record<string, string | number>

export const getElement = <Found extends HTMLElement = HTMLElement>(id: string): Found =>
  document.getElementById(id) as Found

function populateElement<Created extends Element>(
  element: Created,
  attributes: Attributes,
  children: Child[],
): Created {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  element.append(...children.filter((child): child is Node | string => Boolean(child)))
  return element
}

export const createElement = (tag: string, attributes: Attributes = {}, ...children: Child[]): HTMLElement =>
  populateElement(document.createElement(tag), attributes, children)

export const createSvgElement = (
  tag: string,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElement =>
  populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)

const getKey = (node: Node | undefined): string | null =>
  node instanceof Element ? node.getAttribute('data-key') : null

/**
 * Replaces only the nodes that differ, so that a refresh preserves focus, selection and scroll position. Nodes with a
 * `data-key` are matched by it, so that one row's removal does not replace the rows after it.
 */
export function patchChildren(parent: Node, nextChildren: readonly Node[]): void {
  const nextKeys = new Set(nextChildren.map(getKey))
  for (const child of [...parent.childNodes])
    if (getKey(child) !== null && !nextKeys.has(getKey(child))) child.remove()
  for (const [index, next] of nextChildren.entries()) {
    const current = parent.childNodes[index]
    if (current === undefined) parent.appendChild(next)
    else if (getKey(current) !== null && getKey(next) !== null && getKey(current) !== getKey(next)) {
      // The old copy of a row that moved up would displace every row after it.
      Array.from(parent.childNodes)
        .find((child) => getKey(child) === getKey(next))
        ?.remove()
      current.before(next)
    } else if (current.cloneNode().isEqualNode(next.cloneNode())) patchChildren(current, [...next.childNodes])
    else current.replaceWith(next)
  }
  while (parent.childNodes.length > nextChildren.length) parent.lastChild?.remove()
}

export const renderPanel = (title: string, aside: Child, ...children: Child[]): HTMLElement =>
  createElement(
    'section',
    { class: 'panel', 'aria-label': title },
    createElement('div', { class: 'heading' }, createElement('h2', {}, title), aside),
    ...children,
  )

export const renderMuted = (...children: Child[]): HTMLElement =>
  createElement('span', { class: 'muted' }, ...children)

export const renderEmptyState = (...children: Child[]): HTMLElement =>
  createElement('p', { class: 'empty muted' }, ...children)

/** Omits the entries that have no value. */
export const renderProperties = (entries: [name: string, value: Child][]): HTMLElement =>
  createElement(
    'dl',
    { class: 'properties' },
    ...entries.map(
      ([name, value]) =>
        value && createElement('div', {}, createElement('dt', {}, name), createElement('dd', {}, value)),
    ),
  )

export type Column<Row> = [title: string, cell: (row: Row) => Child, classes?: string]

export function renderTable<Row>(
  rows: readonly Row[],
  columns: Column<Row>[],
  getRowKey: (row: Row) => string,
): HTMLElement {
  const renderCells = (tag: string, renderCell: (column: Column<Row>) => Child): HTMLElement[] =>
    columns.map((column) =>
      createElement(tag, { class: column[2] ?? '', 'data-label': column[0] }, renderCell(column)),
    )
  const head = createElement('tr', {}, ...renderCells('th', ([title]) => title))
  const body = rows.map((row) =>
    createElement('tr', { 'data-key': getRowKey(row) }, ...renderCells('td', ([, cell]) => cell(row))),
  )
  return createElement(
    'div',
    { class: 'scroll' },
    createElement('table', {}, createElement('thead', {}, head), createElement('tbody', {}, ...body)),
  )
}

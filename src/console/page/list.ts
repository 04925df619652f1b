import type { ListView } from '../view-types.ts'
import { renderActions } from './actions.ts'
import { type Column, createElement, renderEmptyState, renderMuted, renderTable } from './dom.ts'
import { renderUntrustedText } from './format.ts'
import { renderBackLink } from './operations.ts'

type Row = ListView['rows'][number]

export function renderListPage({ title, note, columns, rows }: ListView): Node[] {
  const textColumns = columns.map(
    (name, index): Column<Row> => [name, ({ cells }) => renderUntrustedText(cells[index] ?? ''), 'wrapped'],
  )
  const actionColumn: Column<Row> = ['', ({ actions }) => renderActions(actions), 'right']
  const hasActions = rows.some(({ actions }) => actions.length > 0)
  const table = renderTable(rows, hasActions ? [...textColumns, actionColumn] : textColumns, ({ key }) => key)
  return [
    createElement(
      'div',
      { class: 'title' },
      createElement('h1', {}, title),
      note && renderMuted(note),
      renderBackLink(),
    ),
    createElement(
      'section',
      { class: 'panel list', 'aria-label': title },
      rows.length === 0 ? renderEmptyState('None.') : table,
    ),
  ]
}

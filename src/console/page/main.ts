import type { ListView, OperationDetail, OperationRow, Overview } from '../view-types.ts'
import { handleActionButtons } from './actions.ts'
import { fetchJson, HttpError } from './api.ts'
import { getElement, patchChildren, renderEmptyState } from './dom.ts'
import { formatTime } from './format.ts'
import { renderListPage } from './list.ts'
import { renderOperationPage } from './operation.ts'
import { renderSearchPage } from './operations.ts'
import { renderOfflineBanner, renderOverviewPage, renderStatusBanner } from './overview.ts'
import { handleStatementUploads } from './statement.ts'

const refreshIntervalMs = 2000

const view = getElement('view')
const searchInput = getElement<HTMLInputElement>('query')

let overview: Overview | undefined
let cursor: number | undefined
let timer: ReturnType<typeof setTimeout> | undefined
let refreshController = new AbortController()

/** Parses the fragment after `#/`: empty for the overview, `search=TEXT`, `operation=ID` or `list=NAME`. */
const parseRoute = (): URLSearchParams => new URLSearchParams(location.hash.slice(2))
const isOverview = (): boolean => parseRoute().size === 0

async function loadPage(current: Overview, signal: AbortSignal): Promise<Node[]> {
  const [text, id] = [parseRoute().get('search'), parseRoute().get('operation')]
  if (id !== null)
    return renderOperationPage(
      await fetchJson<OperationDetail>(`operation?${new URLSearchParams({ id })}`, { signal }),
    )
  const listName = parseRoute().get('list')
  if (listName !== null)
    return renderListPage(await fetchJson<ListView>(`lists/${encodeURIComponent(listName)}`, { signal }))
  if (text === null) return renderOverviewPage(current, cursor)
  return renderSearchPage(
    text,
    await fetchJson<OperationRow[]>(`search?${new URLSearchParams({ text })}`, { signal }),
  )
}

async function refreshPage(): Promise<void> {
  clearTimeout(timer)
  refreshController.abort()
  refreshController = new AbortController()
  const { signal } = refreshController
  try {
    overview = await fetchJson<Overview>('overview', { signal })
    patchChildren(getElement('status-banner'), [renderStatusBanner(overview, isOverview())])
    getElement('updated').textContent = `${overview.user} · ${formatTime(overview.nowMs)} UTC`
    document.body.classList.toggle('viewer', !overview.canAct)
    document.title = `${overview.problems.length > 0 ? `(${overview.problems.length}) ` : ''}Autorizador`
    patchChildren(view, await loadPage(overview, signal))
    view.classList.remove('stale')
  } catch (error) {
    if (signal.aborted) return
    view.classList.toggle('stale', !(error instanceof HttpError))
    if (error instanceof HttpError) patchChildren(view, [renderEmptyState(error.message)])
    else {
      patchChildren(getElement('status-banner'), [renderOfflineBanner(overview)])
      document.title = '(!) Autorizador'
    }
  }
  timer = setTimeout(refreshPage, refreshIntervalMs)
}

function selectSlice(sliceIndex: number | undefined): void {
  if (overview === undefined || sliceIndex === cursor || !isOverview()) return
  cursor =
    sliceIndex === undefined
      ? undefined
      : Math.max(0, Math.min(sliceIndex, overview.traffic.slices.length - 1))
  patchChildren(view, renderOverviewPage(overview, cursor))
}

const findPlot = ({ target }: Event): Element | null => (target as Element).closest('.plot')

view.addEventListener('pointermove', (event) => {
  const box = findPlot(event)?.getBoundingClientRect()
  selectSlice(
    box && Math.floor(((event.clientX - box.left) / box.width) * (overview?.traffic.slices.length ?? 0)),
  )
})
view.addEventListener('pointerleave', () => selectSlice(undefined))
view.addEventListener('focusout', () => selectSlice(undefined))

addEventListener('keydown', (event) => {
  if (document.querySelector('dialog[open]')) return
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key]
  if (step && findPlot(event)) selectSlice((cursor ?? overview?.traffic.slices.length ?? 0) + step)
  if (event.key === 'Escape' && event.target !== searchInput) location.hash = '/'
  if (event.key === '/' && event.target !== searchInput) {
    event.preventDefault()
    searchInput.focus()
    searchInput.select()
  }
})

getElement('search').addEventListener('submit', (event) => {
  event.preventDefault()
  const search = searchInput.value
  location.hash = search.trim() === '' ? '/' : `/${new URLSearchParams({ search })}`
})

handleActionButtons(
  () => overview?.csrfToken ?? '',
  (message) => {
    getElement('action-result').textContent = message
    void refreshPage()
  },
)

handleStatementUploads(() => overview)

function openPage(): void {
  getElement('action-result').textContent = ''
  searchInput.value = parseRoute().get('search') ?? ''
  cursor = undefined
  view.replaceChildren()
  void refreshPage()
}

addEventListener('hashchange', () => {
  openPage()
  view.focus({ preventScroll: true })
})
openPage()

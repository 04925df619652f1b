import type { FastifyInstance } from 'fastify'
import type { AdminQueries } from '../admin/admin-queries.ts'
import { formatCurrency } from '../domain/money.ts'
import type { Clock } from '../runtime/clock.ts'
import { sendHtml } from './assets.ts'
import { getSessionToken, sendUnauthorized } from './auth/routes.ts'
import { listBuilders } from './list-views.ts'
import { toOperationDetail, toOperationRow } from './operation-views.ts'
import { maxStatementBytes } from './statement-route.ts'
import type { StatusCache } from './status-cache.ts'
import type { TrafficStats } from './traffic-stats.ts'
import type { Overview } from './view-types.ts'

interface ConsoleRouteOptions {
  queries: AdminQueries
  clock: Clock
  nodeName: string
  statusCache: StatusCache
  traffic: TrafficStats
}

const requireQueryParameter = (name: string): { schema: object } => ({
  schema: { querystring: { type: 'object', required: [name], properties: { [name]: { type: 'string' } } } },
})

/** Serves the page and its JSON API. Every route is read-only. */
export async function registerConsoleRoutes(
  app: FastifyInstance,
  options: ConsoleRouteOptions,
): Promise<void> {
  const { queries } = options
  const { sessions } = queries

  app.get('/', async (request, reply) => {
    const token = getSessionToken(request)
    if (await sessions.findLastKnownUser(token)) return sendHtml(reply, 'index.html')
    return reply.redirect(token ? 'login?expired' : 'login')
  })

  app.get('/api/overview', async (request, reply) => {
    const token = getSessionToken(request)
    const user = await sessions.findLastKnownUser(token)
    if (user === undefined) return sendUnauthorized(reply)
    const session = {
      user: user.name,
      canAct: user.role === 'operator',
      csrfToken: sessions.getCsrfToken(token),
    }
    return buildOverview(options, session)
  })

  app.register(async (authenticated) => {
    authenticated.addHook('onRequest', async (request, reply) => {
      if ((await sessions.findUser(getSessionToken(request))) === undefined) return sendUnauthorized(reply)
    })

    for (const [name, buildList] of Object.entries(listBuilders))
      authenticated.get(`/api/lists/${name}`, () => buildList(queries))

    authenticated.get<{ Querystring: { text: string } }>(
      '/api/search',
      requireQueryParameter('text'),
      async ({ query }) => (await queries.searchOperations(query.text)).map(toOperationRow),
    )

    authenticated.get<{ Querystring: { id: string } }>(
      '/api/operation',
      requireQueryParameter('id'),
      async ({ query }, reply) => {
        const report = await queries.findOperationReport(query.id)
        if (report === undefined) return reply.code(404).send({ error: 'No operation has that id or RRN.' })
        return toOperationDetail(report)
      },
    )
  })
}

async function buildOverview(
  { queries, clock, nodeName, statusCache, traffic }: ConsoleRouteOptions,
  session: Pick<Overview, 'user' | 'canAct' | 'csrfToken'>,
): Promise<Overview> {
  const status = await statusCache.readStatus()
  const nowMs = clock.nowMs()
  // This node's links come from memory, so they are current even if its heartbeat cannot be written.
  const { links, isStoreWritable } = queries.getLocalStatus()
  const localNode = { name: nodeName, isAlive: true, lastSeenAt: new Date(nowMs).toISOString(), links }
  return {
    ...session,
    maxStatementBytes,
    nowMs,
    problems: [
      ...(isStoreWritable ? [] : ['The store is not writable, so every new payment is rejected.']),
      ...(status?.needsAttention ?? ['The store cannot be read.']),
    ],
    traffic: traffic.getView(),
    nodes: [localNode, ...(status?.nodes.filter(({ name }) => name !== nodeName) ?? [])],
    backlog: status
      ? {
          reversalSummary: status.debts,
          reversals: status.reversals.map((view) => ({ ...view, currency: formatCurrency(view.currency) })),
          webhookQueues: status.notices,
        }
      : null,
  }
}

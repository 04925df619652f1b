import type { FastifyInstance } from 'fastify'
import type { ReconcileUpload } from '../admin/operator-actions.ts'

interface UploadQuery {
  issuer: string
  name: string
  writtenAtMs: number
  fromMs?: number
  toMs?: number
  apply: boolean
}

const timeSchema = { type: 'integer', minimum: 0, maximum: 2 ** 48 }

export const maxStatementBytes = 32 * 2 ** 20

const routeOptions = {
  bodyLimit: maxStatementBytes,
  schema: {
    querystring: {
      type: 'object',
      required: ['issuer', 'name', 'writtenAtMs'],
      dependencies: { fromMs: ['toMs'], toMs: ['fromMs'] },
      properties: {
        issuer: { type: 'string' },
        name: { type: 'string', minLength: 1, maxLength: 255 },
        writtenAtMs: timeSchema,
        fromMs: timeSchema,
        toMs: timeSchema,
        apply: { type: 'boolean', default: false },
      },
    },
  },
}

/** One upload runs at a time, since each starts a process. Applying a statement twice changes nothing. */
export async function registerStatementRoute(
  app: FastifyInstance,
  { reconcileUpload }: { reconcileUpload: ReconcileUpload },
): Promise<void> {
  let running: AbortController | undefined
  app.addHook('preClose', async () => running?.abort())
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('application/octet-stream', { parseAs: 'buffer' }, (_, bytes, done) =>
    done(null, bytes),
  )

  app.post<{ Querystring: UploadQuery; Body?: Buffer }>(
    '/api/statements',
    routeOptions,
    async (request, reply) => {
      const { fromMs, toMs, ...query } = request.query
      const period = fromMs === undefined || toMs === undefined ? undefined : { fromMs, toMs }
      if (period && period.fromMs >= period.toMs)
        return reply.code(422).send({ error: 'To must be later than From.' })
      if (running)
        return reply
          .code(409)
          .send({ error: 'Another statement is being read. Try again when it has finished.' })
      running = new AbortController()
      try {
        const upload = {
          ...query,
          period,
          userName: request.getDecorator<string>('userName'),
          bytes: request.body ?? Buffer.alloc(0),
        }
        return { lines: await reconcileUpload({ ...upload, signal: running.signal }) }
      } catch (error) {
        return reply.code(422).send({ error: (error as Error).message })
      } finally {
        running = undefined
      }
    },
  )
}

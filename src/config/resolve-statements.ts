import { assignsRrn } from '../profiles/settings.ts'
import { type Config, createConfigError, resolvePath } from './load-config.ts'
import { resolveIssuerProfile } from './resolve-issuers.ts'
import type { IssuerConfig } from './schema.ts'

/** A daily statement then has twelve hours to arrive. */
const defaultLateAfterMs = 36 * 3_600_000

/** The settings with which the statements of the issuer `entry` are found, read and applied. */
export function resolveStatementIssuer(config: Config, entry: IssuerConfig) {
  const { issuer, settings, values } = resolveIssuerProfile(config, entry)
  const { directory, period, datePattern, sentNextDay, lateAfterMs, skewSeconds, ...format } =
    values.statement ?? {}
  const { name, confirm, quietMs, recheckMs } = issuer
  return {
    ...{ name, confirm, quietMs, recheckMs, format, skewSeconds },
    assignsRrn: assignsRrn(settings),
    timeZone: settings.timeZone,
    cutover: issuer.cutover,
    periodSettings: { period, datePattern, sentNextDay },
    /** If false, the operator must give each statement's period. */
    isPeriodInFile: Boolean(directory || period || datePattern || sentNextDay),
    directory: directory && resolvePath(config, directory),
    lateAfterMs: lateAfterMs ?? defaultLateAfterMs,
  }
}

export function resolveStatementIssuers(config: Config): StatementIssuerSettings[] {
  const issuers = config.issuers.map((entry) => resolveStatementIssuer(config, entry))
  for (const [index, { directory }] of issuers.entries()) {
    // One issuer's file would show every operation of the other as absent.
    if (directory && issuers.findIndex((other) => other.directory === directory) < index)
      throw createConfigError(
        config,
        `issuers[${index}].statement.directory`,
        'cannot be used: another issuer has the same directory',
      )
  }
  return issuers
}

export type StatementIssuerSettings = ReturnType<typeof resolveStatementIssuer>

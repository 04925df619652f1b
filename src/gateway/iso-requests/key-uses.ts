import type { InboundRequest } from '../../profiles/inbound-request.ts'

// Without a local time, a derived key ends in a use count, and a copy is recognized only within a window.

const repeatWindowMs = 600_000
const useCountPattern = /(?<=:)\d{6}$/

/** A terminal soon reuses a STAN, so a STAN alone identifies a message only for this long. */
export const stanLifetimeMs = 86_400_000

export const getRepeatWindowMs = ({ isRepeat }: InboundRequest): number =>
  isRepeat ? stanLifetimeMs : repeatWindowMs

export const omitUseCount = (key: string): string => key.replace(useCountPattern, '')

export const isLaterUse = (key: string): boolean => Number(useCountPattern.exec(key)?.[0]) > 1

-- Every release that has members is listed in releases.
select release from {{ ref('release_members') }}
except
select release from {{ ref('releases') }}

// C++ functions whose arguments are captured by name. Each is called once, with known values.
#include "target.h"

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct Elsewhere;
Elsewhere *make_elsewhere();

namespace shop
{
enum class Tier : unsigned char {
    Free,
    Gold = 200
};

struct Entity {
    long id = 7;
};

struct Audited {
    int changes = 4;
};

struct Named {
    std::string name = "acme";
};

struct Customer : Entity, Named, virtual Audited {
    std::string motto = "a text that is too long to lie inside the string";
    Tier tier = Tier::Gold;
};

struct Item {
    int price;
    std::string label;
};

struct Order {
    Customer &customer;
    std::vector<Item> items;
    std::vector<std::string> tags;
    std::string_view note;
    std::unique_ptr<Item> gift;
    std::shared_ptr<Entity> owner;
    std::array<int, 3> sizes;
    std::atomic<int> visits;
};

struct Handle {
    int number;
    PROBED ~Handle()
    {
        KEEP(number);
    }
};

std::string region = "north";

struct Till {
    int opened = 12;

    PROBED bool place(const Order &order, const int &count)
    {
        KEEP(&order);
        return count < opened;
    }
};

PROBED std::vector<int> fill(int n)
{
    return std::vector<int>(static_cast<size_t>(n), 6);
}

PROBED std::string greet(std::string who, std::string_view how, Handle handle, int n)
{
    return std::string(how) + who + std::to_string(n + handle.number);
}

PROBED long crowded(long a, long b, long c, long d, long e, long f, std::string who)
{
    return a + b + c + d + e + f + who[0];
}

PROBED void visit(Elsewhere *other)
{
    KEEP(other);
}
} // namespace shop

int main()
{
    using namespace shop;
    Customer customer;
    Order order{customer,
                {{10, "pen"}, {20, "ink"}},
                {"new", "sale"},
                std::string_view("fragile goods", 7),
                std::make_unique<Item>(Item{30, "card"}),
                std::make_shared<Entity>(),
                {1, 2, 3},
                {9}};
    Till till;
    while (target_next()) {
        KEEP(till.place(order, 3));
        KEEP(fill(10).size());
        KEEP(greet("bob", order.note, Handle{5}, 2).size());
        KEEP(crowded(1, 2, 3, 4, 5, 6, "bob"));
        visit(make_elsewhere());
    }
}
